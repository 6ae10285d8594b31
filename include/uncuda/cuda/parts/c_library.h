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
__device__ long clock() noexcept;
__device__ int clock_gettime(int, struct timespec*) noexcept;
}
__device__ inline long abs(long x) {
  return __builtin_labs(x);
}
__device__ inline long long abs(long long x) {
  return __builtin_llabs(x);
}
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
