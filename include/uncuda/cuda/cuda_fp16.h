// `__half` and `__half2`.
#pragma once

#include <type_traits>

#include "device_atomic_functions.h"
#include "math_functions.h"
#include "vector_types.h"

UNCUDA_BEGIN_BOTH_SIDES

#define UNCUDA_ONE __half
#define UNCUDA_TWO __half2
#define UNCUDA_ONE_RAW __half_raw
#define UNCUDA_TWO_RAW __half2_raw
#define UNCUDA_FORMAT uncuda::kernels::HalfFormat
#define UNCUDA_NAME(before, after) before##half##after
#ifndef __CUDA_NO_HALF_CONVERSIONS__
#define UNCUDA_CONVERSIONS
#endif
#ifndef __CUDA_NO_HALF_OPERATORS__
#define UNCUDA_OPERATORS
#endif
#ifndef __CUDA_NO_HALF2_OPERATORS__
#define UNCUDA_PAIR_OPERATORS
#endif
#include "parts/narrow_float.h"

using half = __half;
using half2 = __half2;
using nv_half = __half;
using nv_half2 = __half2;
using __nv_half = __half;
using __nv_half2 = __half2;

inline __half2 __half2half2(__half a) {
  return {a, a};
}

#define CUDART_INF_FP16 __ushort_as_half(0x7C00)
#define CUDART_NAN_FP16 __ushort_as_half(0x7FFF)
#define CUDART_MIN_DENORM_FP16 __ushort_as_half(0x0001)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7BFF)
#define CUDART_ONE_FP16 __ushort_as_half(0x3C00)
#define CUDART_NEG_ZERO_FP16 __ushort_as_half(0x8000)
#define CUDART_ZERO_FP16 __ushort_as_half(0x0000)

UNCUDA_END_BOTH_SIDES
