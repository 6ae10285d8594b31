// The two 8-bit floats, which only convert. Their packed forms are not here.
#pragma once

#include "cuda_bf16.h"
#include "cuda_fp16.h"

UNCUDA_BEGIN_BOTH_SIDES

using __nv_fp8_storage_t = unsigned char;
enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };

inline __nv_fp8_storage_t __nv_cvt_double_to_fp8(
    double value, __nv_saturation_t saturation,
    __nv_fp8_interpretation_t format) {
  if (value != value) {
    return format == __NV_E4M3 ? 0x7F : 0x7E;
  }
  const int fraction_bits = format == __NV_E4M3 ? 3 : 2;
  const int least_exponent = format == __NV_E4M3 ? -6 : -14;
  // One more than this is NaN in E4M3, and infinity in E5M2.
  const int largest = format == __NV_E4M3 ? 0x7E : 0x7B;
  const double size = min(fabs(value), 0x1p20);
  const int exponent = ilogb(max(size, ldexp(1.0, least_exponent)));
  const int bits =
      ((exponent - least_exponent) << fraction_bits) +
      static_cast<int>(nearbyint(ldexp(size, fraction_bits - exponent)));
  return min(bits, largest + (saturation == __NV_NOSAT ? 1 : 0)) |
         (signbit(value) ? 0x80 : 0);
}
inline __nv_fp8_storage_t __nv_cvt_float_to_fp8(
    float value, __nv_saturation_t saturation,
    __nv_fp8_interpretation_t format) {
  return __nv_cvt_double_to_fp8(value, saturation, format);
}

inline __half_raw __nv_cvt_fp8_to_halfraw(
    __nv_fp8_storage_t bits, __nv_fp8_interpretation_t format) {
  if (format == __NV_E5M2) {
    return __ushort_as_half(bits << 8);
  }
  // As a half with the same exponent field, it is 256 times too small.
  const __half small =
      __ushort_as_half((bits & 0x80) << 8 | (bits & 0x7F) << 7);
  return __float2half((bits & 0x7F) == 0x7F ? NAN : 256 * __half2float(small));
}

#define UNCUDA_FP8(T, format)                                           \
  struct T {                                                            \
    T() = default;                                                      \
    template <                                                          \
        typename From,                                                  \
        typename = std::enable_if_t<std::is_arithmetic_v<From>>>        \
    explicit T(From value)                                              \
        : __x(__nv_cvt_double_to_fp8(value, __NV_SATFINITE, format)) {} \
    explicit T(__half value) : T(__half2float(value)) {}                \
    explicit T(__nv_bfloat16 value) : T(__bfloat162float(value)) {}     \
    explicit operator __half() const {                                  \
      return __nv_cvt_fp8_to_halfraw(__x, format);                      \
    }                                                                   \
    explicit operator float() const {                                   \
      return __half2float(operator __half());                           \
    }                                                                   \
    explicit operator double() const {                                  \
      return operator float();                                          \
    }                                                                   \
    explicit operator __nv_bfloat16() const {                           \
      return __float2bfloat16(operator float());                        \
    }                                                                   \
    __nv_fp8_storage_t __x;                                             \
  };
UNCUDA_FP8(__nv_fp8_e4m3, __NV_E4M3)
UNCUDA_FP8(__nv_fp8_e5m2, __NV_E5M2)
#undef UNCUDA_FP8

UNCUDA_END_BOTH_SIDES
