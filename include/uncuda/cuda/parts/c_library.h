// Lets device code call the parts of the C library that CUDA gives it. Device
// code ends up as host code, so these are the host's own functions. It must
// come before any standard header.
#pragma once
#pragma GCC system_header

#include "../host_defines.h"

#ifdef __CUDA__
// As overloads, since other headers declare these again for the host.
struct timespec;
extern "C" {
__device__ int printf(const char*, ...);
__device__ void* malloc(__SIZE_TYPE__) noexcept;
__device__ void free(void*) noexcept;
__device__ void* memcpy(void*, const void*, __SIZE_TYPE__) noexcept;
__device__ void* memset(void*, int, __SIZE_TYPE__) noexcept;
__device__ int abs(int) noexcept;
__device__ long labs(long) noexcept;
__device__ long long llabs(long long) noexcept;
__device__ int clock_gettime(int, struct timespec*) noexcept;
}
// It counts the device's cycles, and is in device_functions.h.
static __device__ inline long clock() noexcept;
__device__ inline long abs(long x) {
  return __builtin_labs(x);
}
__device__ inline long long abs(long long x) {
  return __builtin_llabs(x);
}

// What libstdc++'s constexpr functions call, such as `std::array::at`.
namespace uncuda::kernels {
[[noreturn]] __host__ __device__ void fault(const char* message);
}
namespace std {
#define UNCUDA_CANNOT_THROW(function, what)                  \
  template <typename... Details>                             \
  [[noreturn]] __device__ void function(Details...) {        \
    ::uncuda::kernels::fault("the C++ library found " what); \
  }
UNCUDA_CANNOT_THROW(__throw_out_of_range_fmt, "an index out of range")
UNCUDA_CANNOT_THROW(__throw_bad_optional_access, "an empty optional")
UNCUDA_CANNOT_THROW(__throw_bad_variant_access, "a variant of another type")
UNCUDA_CANNOT_THROW(__glibcxx_assert_fail, "a broken precondition")
#undef UNCUDA_CANNOT_THROW
}  // namespace std
#endif

#ifdef __APPLE__
#include "c_library_macos.h"
#endif

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// What the maths headers and ours include, and is to stay as it is.
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <ctime>
#include <limits>
#include <tuple>
#include <type_traits>
#include <utility>

UNCUDA_BEGIN_BOTH_SIDES
#include <math.h>
UNCUDA_END_BOTH_SIDES
