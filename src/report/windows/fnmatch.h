// POSIX's header, for the bindings that name the lines behind the virtual GPU's
// memory. Windows's matcher knows * and ?, but no [sets].
#pragma once

#include <shlwapi.h>

inline int fnmatch(const char* pattern, const char* text, int /*flags*/) {
  return PathMatchSpecA(text, pattern) != 0 ? 0 : 1;
}
