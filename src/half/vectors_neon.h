// aarch64's side of vectors.h. Every such processor has these instructions.
#pragma once

#include <arm_neon.h>

#define UNCUDA_VECTORS

namespace uncuda::half {

using Floats = float32x4_t;

inline bool has_vectors() {
  return true;
}

inline Floats load(const float* from) {
  return vld1q_f32(from);
}

inline void store(float* to, Floats values) {
  vst1q_f32(to, values);
}

inline Floats splat(float value) {
  return vdupq_n_f32(value);
}

inline Floats multiply_add(Floats a, Floats b, Floats sum) {
  return vfmaq_f32(sum, a, b);
}

inline float sum_of(Floats values) {
  return vaddvq_f32(values);
}

inline Floats load(BFloat16 /*format*/, const Bits* from) {
  return vreinterpretq_f32_u32(vshll_n_u16(vld1_u16(from), 16));
}

inline void store(BFloat16 /*format*/, Bits* to, Floats values) {
  const uint32x4_t bits = vreinterpretq_u32_f32(values);
  const uint16x4_t rounded = vaddhn_u32(bits, 0x7fff + ((bits >> 16) & 1));
  const uint16x4_t is_number = vmovn_u32(vceqq_f32(values, values));
  vst1_u16(to, vbsl_u16(is_number, rounded, vdup_n_u16(0x7fc0)));
}

inline Floats load(Float16 /*format*/, const Bits* from) {
  return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from)));
}

inline void store(Float16 /*format*/, Bits* to, Floats values) {
  vst1_u16(to, vreinterpret_u16_f16(vcvt_f16_f32(values)));
}

}  // namespace uncuda::half
