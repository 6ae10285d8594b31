// Conversions between float32 and the two 16-bit types, which are held as bits.
#pragma once

#include <cstdint>

#include "uncuda/cuda/parts/rounding.h"

#ifdef __x86_64__
#include <immintrin.h>
#define UNCUDA_VECTORS __attribute__((target("avx2,fma,f16c")))
#endif

namespace uncuda::half {

using Bits = std::uint16_t;

// Whether functions marked UNCUDA_VECTORS can run here.
inline bool has_vectors() {
#ifdef UNCUDA_VECTORS
  // Every CPU with these two has F16C.
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#else
  return false;
#endif
}

// The formats of CUDA's headers, with the same conversions for groups of 8.
// Narrowing rounds to nearest even, overflows to infinity and keeps NaN.
struct BFloat16 : kernels::Bfloat16Format {
#ifdef UNCUDA_VECTORS
  UNCUDA_VECTORS static __m256 load(const Bits* from) {
    const __m128i bits =
        _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
    return _mm256_castsi256_ps(
        _mm256_slli_epi32(_mm256_cvtepu16_epi32(bits), 16));
  }
  UNCUDA_VECTORS static void store(Bits* to, __m256 values) {
    using Words = std::uint32_t __attribute__((vector_size(32)));
    const auto bits = reinterpret_cast<Words>(values);
    const Words rounded = (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
    const __m256i words = _mm256_blendv_epi8(
        reinterpret_cast<__m256i>(rounded), _mm256_set1_epi32(0x7fc0),
        _mm256_castps_si256(_mm256_cmp_ps(values, values, _CMP_UNORD_Q)));
    _mm_storeu_si128(
        reinterpret_cast<__m128i*>(to),
        _mm_packus_epi32(
            _mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1)));
  }
#endif
};

struct Float16 : kernels::HalfFormat {
#ifdef UNCUDA_VECTORS
  UNCUDA_VECTORS static __m256 load(const Bits* from) {
    return _mm256_cvtph_ps(
        _mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
  }
  UNCUDA_VECTORS static void store(Bits* to, __m256 values) {
    _mm_storeu_si128(
        reinterpret_cast<__m128i*>(to),
        _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
  }
#endif
};

#ifdef UNCUDA_VECTORS
// Both convert the whole groups of 8, and return how many values that was.
template <typename Format>
UNCUDA_VECTORS std::int64_t widen_groups(
    const Bits* from, float* to, std::int64_t count) {
  std::int64_t at = 0;
  for (; at + 8 <= count; at += 8) {
    _mm256_storeu_ps(to + at, Format::load(from + at));
  }
  return at;
}

template <typename Format>
UNCUDA_VECTORS std::int64_t narrow_groups(
    const float* from, Bits* to, std::int64_t count) {
  std::int64_t at = 0;
  for (; at + 8 <= count; at += 8) {
    Format::store(to + at, _mm256_loadu_ps(from + at));
  }
  return at;
}
#endif

template <typename Format>
void widen(const Bits* from, float* to, std::int64_t count) {
  std::int64_t at = 0;
#ifdef UNCUDA_VECTORS
  at = has_vectors() ? widen_groups<Format>(from, to, count) : 0;
#endif
  for (; at < count; ++at) {
    to[at] = Format::decode(from[at]);
  }
}

template <typename Format>
void narrow(const float* from, Bits* to, std::int64_t count) {
  std::int64_t at = 0;
#ifdef UNCUDA_VECTORS
  at = has_vectors() ? narrow_groups<Format>(from, to, count) : 0;
#endif
  for (; at < count; ++at) {
    to[at] = Format::encode(from[at]);
  }
}

}  // namespace uncuda::half
