// Vendors' interfaces are declared in this folder, so that building needs none
// of their headers. tests/stand_ins/native checks them against those headers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace uncuda::probe::devices {

// A function that a library exports. Most return a status, 0 for success.
template <typename Signature>
struct Symbol {
  const char* name;
};

// An opaque pointer that a library hands out.
using Handle = void*;

}  // namespace uncuda::probe::devices
