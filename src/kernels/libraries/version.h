#pragma once

#include <uncuda/cuda/library_types.h>

namespace uncuda::kernels {

// What each library's GetProperty does. False for bad arguments.
inline bool part_of_version(
    libraryPropertyType part, int* value, int major, int minor, int patch) {
  if (value == nullptr || static_cast<unsigned>(part) > PATCH_LEVEL) {
    return false;
  }
  *value = part == MAJOR_VERSION   ? major
           : part == MINOR_VERSION ? minor
                                   : patch;
  return true;
}

}  // namespace uncuda::kernels
