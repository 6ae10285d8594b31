// CUDA's address spaces. Only shared memory is apart: constant and local memory
// count as global.
#pragma once

#include <uncuda/kernels/engine.h>
#include <uncuda/kernels/instructions.h>

#include <cstdint>

// For our own headers, in which the translator does not look for `__shared__`.
#ifdef __CUDA__
#define UNCUDA_SHARED static __attribute__((shared))
#else
#define UNCUDA_SHARED static thread_local
#endif

namespace uncuda::kernels {

// A library's shared variables all lie near this one.
static inline const char* shared_anchor() {
  UNCUDA_SHARED char anchor;
  return &anchor;
}

// The address near `known` that has these low 32 bits.
inline std::uintptr_t near(const void* known, unsigned low) {
  const auto base = reinterpret_cast<std::uintptr_t>(known);
  return base + static_cast<int>(low - static_cast<unsigned>(base));
}

}  // namespace uncuda::kernels

inline unsigned __isShared(const void* address) {
  return uncuda::kernels::is_shared(address, uncuda::kernels::shared_anchor());
}
inline unsigned __isCtaShared(const void* address) {
  return __isShared(address);
}
inline unsigned __isClusterShared(const void* address) {
  return __isShared(address);
}
inline unsigned __isGlobal(const void* address) {
  return __isShared(address) == 0;
}

// An address in shared memory is the low 32 bits of its pointer.
inline void* __cvta_shared_to_generic(size_t address) {
  using namespace uncuda::kernels;
#ifndef __CUDA__
  const auto offset = static_cast<unsigned>(
      address - reinterpret_cast<size_t>(dynamic_shared_memory()));
  if (offset <= kMaxSharedBytes) {
    return static_cast<char*>(dynamic_shared_memory()) + offset;
  }
#endif
  return reinterpret_cast<void*>(near(shared_anchor(), address));
}
inline size_t __cvta_generic_to_shared(const void* pointer) {
  const auto address = static_cast<unsigned>(reinterpret_cast<size_t>(pointer));
#ifndef __CUDA__
  if (__isShared(pointer) && __cvta_shared_to_generic(address) != pointer) {
    uncuda::kernels::fault(
        "two places in shared memory have one 32-bit address; build with "
        "clang");
  }
#endif
  return address;
}

#define UNCUDA_GLOBAL_SPACE(space)                               \
  inline size_t __cvta_generic_to_##space(const void* pointer) { \
    return reinterpret_cast<size_t>(pointer);                    \
  }                                                              \
  inline void* __cvta_##space##_to_generic(size_t address) {     \
    return reinterpret_cast<void*>(address);                     \
  }
#define UNCUDA_EMPTY_SPACE(space, Space)     \
  UNCUDA_GLOBAL_SPACE(space)                 \
  inline unsigned __is##Space(const void*) { \
    return 0;                                \
  }
UNCUDA_GLOBAL_SPACE(global)
UNCUDA_EMPTY_SPACE(constant, Constant)
UNCUDA_EMPTY_SPACE(grid_constant, GridConstant)
UNCUDA_EMPTY_SPACE(local, Local)
#undef UNCUDA_EMPTY_SPACE
#undef UNCUDA_GLOBAL_SPACE
