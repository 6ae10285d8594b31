// What c_library.h must do first with Apple's C library and libc++.
#pragma once
#pragma GCC system_header

#ifdef __CUDA__
// libc++ has these for the host alone.
__device__ inline float abs(float x) {
  return __builtin_fabsf(x);
}
__device__ inline double abs(double x) {
  return __builtin_fabs(x);
}
#endif

// Its other headers include <math.h>, which would then be for the host alone.
#include <stdlib.h>

#include <limits>
#include <type_traits>

// clang's wrapper of <cmath> would add overloads that clash with these.
#define __CLANG_CUDA_WRAPPERS_CMATH
UNCUDA_BEGIN_BOTH_SIDES
#include <math.h>

#include <../v1/cmath>
UNCUDA_END_BOTH_SIDES
