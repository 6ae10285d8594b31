// x86-64's side of vectors.h.
#pragma once

#include <immintrin.h>

#define UNCUDA_VECTORS __attribute__((target("avx2,fma,f16c")))

namespace uncuda::half {

using Floats = __m256;

inline bool has_vectors() {
  // Every CPU with these two has F16C.
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

UNCUDA_VECTORS inline Floats load(const float* from) {
  return _mm256_loadu_ps(from);
}

UNCUDA_VECTORS inline void store(float* to, Floats values) {
  _mm256_storeu_ps(to, values);
}

UNCUDA_VECTORS inline Floats splat(float value) {
  return _mm256_set1_ps(value);
}

UNCUDA_VECTORS inline Floats multiply_add(Floats a, Floats b, Floats sum) {
  return _mm256_fmadd_ps(a, b, sum);
}

UNCUDA_VECTORS inline float sum_of(Floats values) {
  __m128 sum =
      _mm256_castps256_ps128(values) + _mm256_extractf128_ps(values, 1);
  sum += _mm_movehl_ps(sum, sum);
  return sum[0] + sum[1];
}

UNCUDA_VECTORS inline Floats load(BFloat16 /*format*/, const Bits* from) {
  const __m128i bits = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
  return _mm256_castsi256_ps(
      _mm256_slli_epi32(_mm256_cvtepu16_epi32(bits), 16));
}

UNCUDA_VECTORS inline void store(BFloat16 /*format*/, Bits* to, Floats values) {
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

UNCUDA_VECTORS inline Floats load(Float16 /*format*/, const Bits* from) {
  return _mm256_cvtph_ps(
      _mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
}

UNCUDA_VECTORS inline void store(Float16 /*format*/, Bits* to, Floats values) {
  _mm_storeu_si128(
      reinterpret_cast<__m128i*>(to),
      _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
}

}  // namespace uncuda::half
