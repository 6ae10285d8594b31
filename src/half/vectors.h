// The processor's vectors of float32, and their conversions.
//
// Where there is a header for the processor, it defines UNCUDA_VECTORS, which
// marks the functions that use them; the type `Floats`; `has_vectors`, which
// says whether those functions can run; `load`, `store`, `splat`,
// `multiply_add` and `sum_of`; and `load` and `store` for each 16-bit format.
#pragma once

#include <cstdint>

#include "uncuda/cuda/parts/rounding.h"

namespace uncuda::half {

using Bits = std::uint16_t;
// Narrowing rounds to nearest even, overflows to infinity and keeps NaN.
using BFloat16 = kernels::Bfloat16Format;
using Float16 = kernels::HalfFormat;

}  // namespace uncuda::half

#if defined(__x86_64__)
#include "half/vectors_avx2.h"
#elif defined(__aarch64__)
#include "half/vectors_neon.h"
#endif

namespace uncuda::half {

#ifdef UNCUDA_VECTORS
inline constexpr std::int64_t kLanes = sizeof(Floats) / sizeof(float);
#else
inline bool has_vectors() {
  return false;
}
#endif

}  // namespace uncuda::half
