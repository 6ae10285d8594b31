// `__nv_bfloat16` and `__nv_bfloat162`.
#pragma once

#include <type_traits>

#include "cuda_fp16.h"
#include "device_atomic_functions.h"
#include "math_functions.h"
#include "vector_types.h"

UNCUDA_BEGIN_BOTH_SIDES

#define UNCUDA_ONE __nv_bfloat16
#define UNCUDA_TWO __nv_bfloat162
#define UNCUDA_ONE_RAW __nv_bfloat16_raw
#define UNCUDA_TWO_RAW __nv_bfloat162_raw
#define UNCUDA_FORMAT uncuda::kernels::Bfloat16Format
#define UNCUDA_NAME(before, after) before##bfloat16##after
#ifndef __CUDA_NO_BFLOAT16_CONVERSIONS__
#define UNCUDA_CONVERSIONS
#endif
#ifndef __CUDA_NO_BFLOAT16_OPERATORS__
#define UNCUDA_OPERATORS
#endif
#ifndef __CUDA_NO_BFLOAT162_OPERATORS__
#define UNCUDA_PAIR_OPERATORS
#endif
#include "parts/narrow_float.h"

using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;

inline __nv_bfloat162 __bfloat162bfloat162(__nv_bfloat16 a) {
  return {a, a};
}

#define CUDART_INF_BF16 __ushort_as_bfloat16(0x7F80)
#define CUDART_NAN_BF16 __ushort_as_bfloat16(0x7FFF)
#define CUDART_MIN_DENORM_BF16 __ushort_as_bfloat16(0x0001)
#define CUDART_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7F7F)
#define CUDART_ONE_BF16 __ushort_as_bfloat16(0x3F80)
#define CUDART_NEG_ZERO_BF16 __ushort_as_bfloat16(0x8000)
#define CUDART_ZERO_BF16 __ushort_as_bfloat16(0x0000)

UNCUDA_END_BOTH_SIDES
