// The two 8-bit floats, alone and in twos and fours. They only convert.
#pragma once
#define __CUDA_FP8_H__
#define __CUDA_FP8_TYPES_EXIST__

#include "cuda_bf16.h"
#include "cuda_fp16.h"

UNCUDA_BEGIN_BOTH_SIDES

using __nv_fp8_storage_t = unsigned char;
using __nv_fp8x2_storage_t = unsigned short;
using __nv_fp8x4_storage_t = unsigned;
enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };

#define UNCUDA_TO_FP8(one, two, One, Two, widen)                          \
  inline __nv_fp8_storage_t __nv_cvt_##one##_to_fp8(                      \
      One value, __nv_saturation_t saturation,                            \
      __nv_fp8_interpretation_t format) {                                 \
    using namespace uncuda::kernels;                                      \
    const bool saturates = saturation == __NV_SATFINITE;                  \
    return format == __NV_E4M3                                            \
               ? Fp8Format<3>::encode(widen(value), saturates)            \
               : Fp8Format<2>::encode(widen(value), saturates);           \
  }                                                                       \
  inline __nv_fp8x2_storage_t __nv_cvt_##two##_to_fp8x2(                  \
      Two pair, __nv_saturation_t saturation,                             \
      __nv_fp8_interpretation_t format) {                                 \
    return __nv_cvt_##one##_to_fp8(One{pair.x}, saturation, format) |     \
           __nv_cvt_##one##_to_fp8(One{pair.y}, saturation, format) << 8; \
  }
UNCUDA_TO_FP8(double, double2, double, double2, to_odd_float)
UNCUDA_TO_FP8(float, float2, float, float2, float)
UNCUDA_TO_FP8(halfraw, halfraw2, __half_raw, __half2_raw, __half2float)
UNCUDA_TO_FP8(
    bfloat16raw, bfloat16raw2, __nv_bfloat16_raw, __nv_bfloat162_raw,
    __bfloat162float)
#undef UNCUDA_TO_FP8

inline __half_raw __nv_cvt_fp8_to_halfraw(
    __nv_fp8_storage_t bits, __nv_fp8_interpretation_t format) {
  using uncuda::kernels::Fp8Format;
  return __float2half(
      format == __NV_E4M3 ? Fp8Format<3>::decode(bits)
                          : Fp8Format<2>::decode(bits));
}
inline __half2_raw __nv_cvt_fp8x2_to_halfraw2(
    __nv_fp8x2_storage_t bits, __nv_fp8_interpretation_t format) {
  return {
      __nv_cvt_fp8_to_halfraw(bits, format).x,
      __nv_cvt_fp8_to_halfraw(bits >> 8, format).x};
}
inline __nv_bfloat16_raw __nv_cvt_fp8_to_bf16raw(
    __nv_fp8_storage_t bits, __nv_fp8_interpretation_t format) {
  return __float2bfloat16(__half2float(__nv_cvt_fp8_to_halfraw(bits, format)));
}
inline __nv_bfloat162_raw __nv_cvt_fp8x2_to_bf162raw(
    __nv_fp8x2_storage_t bits, __nv_fp8_interpretation_t format) {
  return {
      __nv_cvt_fp8_to_bf16raw(bits, format).x,
      __nv_cvt_fp8_to_bf16raw(bits >> 8, format).x};
}

#define UNCUDA_FP8(name, format, fraction_bits)                              \
  struct __nv_fp8_##name {                                                   \
    __nv_fp8_##name() = default;                                             \
    template <                                                               \
        typename From,                                                       \
        typename = std::enable_if_t<std::is_arithmetic_v<From>>>             \
    explicit __nv_fp8_##name(From value)                                     \
        : __x(__nv_cvt_double_to_fp8(value, __NV_SATFINITE, format)) {}      \
    explicit __nv_fp8_##name(__half value)                                   \
        : __nv_fp8_##name(__half2float(value)) {}                            \
    explicit __nv_fp8_##name(__nv_bfloat16 value)                            \
        : __nv_fp8_##name(__bfloat162float(value)) {}                        \
    explicit operator float() const {                                        \
      return uncuda::kernels::Fp8Format<fraction_bits>::decode(__x);         \
    }                                                                        \
    explicit operator double() const {                                       \
      return operator float();                                               \
    }                                                                        \
    explicit operator __half() const {                                       \
      return __float2half(operator float());                                 \
    }                                                                        \
    explicit operator __nv_bfloat16() const {                                \
      return __float2bfloat16(operator float());                             \
    }                                                                        \
    explicit operator bool() const {                                         \
      return (__x & 0x7F) != 0;                                              \
    }                                                                        \
    template <                                                               \
        typename To, typename = std::enable_if_t<std::is_integral_v<To>>>    \
    explicit operator To() const {                                           \
      return uncuda::kernels::to_integer<To>(operator float());              \
    }                                                                        \
    __nv_fp8_storage_t __x;                                                  \
  };                                                                         \
  struct __nv_fp8x2_##name {                                                 \
    __nv_fp8x2_##name() = default;                                           \
    explicit __nv_fp8x2_##name(float2 pair)                                  \
        : __x(__nv_cvt_float2_to_fp8x2(pair, __NV_SATFINITE, format)) {}     \
    explicit __nv_fp8x2_##name(double2 pair)                                 \
        : __x(__nv_cvt_double2_to_fp8x2(pair, __NV_SATFINITE, format)) {}    \
    explicit __nv_fp8x2_##name(__half2 pair)                                 \
        : __nv_fp8x2_##name(__half22float2(pair)) {}                         \
    explicit __nv_fp8x2_##name(__nv_bfloat162 pair)                          \
        : __nv_fp8x2_##name(__bfloat1622float2(pair)) {}                     \
    explicit operator __half2() const {                                      \
      return __nv_cvt_fp8x2_to_halfraw2(__x, format);                        \
    }                                                                        \
    explicit operator float2() const {                                       \
      return __half22float2(operator __half2());                             \
    }                                                                        \
    __nv_fp8x2_storage_t __x;                                                \
  };                                                                         \
  struct __nv_fp8x4_##name {                                                 \
    __nv_fp8x4_##name() = default;                                           \
    template <typename Pair>                                                 \
    explicit __nv_fp8x4_##name(Pair low, Pair high)                          \
        : __x(__nv_fp8x2_##name(low).__x |                                   \
              unsigned{__nv_fp8x2_##name(high).__x} << 16) {}                \
    explicit __nv_fp8x4_##name(float4 all)                                   \
        : __nv_fp8x4_##name(float2{all.x, all.y}, float2{all.z, all.w}) {}   \
    explicit __nv_fp8x4_##name(double4 all)                                  \
        : __nv_fp8x4_##name(double2{all.x, all.y}, double2{all.z, all.w}) {} \
    explicit operator float4() const {                                       \
      using Format = uncuda::kernels::Fp8Format<fraction_bits>;              \
      return {                                                               \
          Format::decode(__x & 255), Format::decode(__x >> 8 & 255),         \
          Format::decode(__x >> 16 & 255), Format::decode(__x >> 24)};       \
    }                                                                        \
    __nv_fp8x4_storage_t __x;                                                \
  };
UNCUDA_FP8(e4m3, __NV_E4M3, 3)
UNCUDA_FP8(e5m2, __NV_E5M2, 2)
#undef UNCUDA_FP8

UNCUDA_END_BOTH_SIDES
