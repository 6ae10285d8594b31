// What CUDA adds to the C maths library. The fast intrinsics are as exact as
// the functions that they stand for.
#pragma once

// Unlike <cmath>, these put the float overloads in the global namespace.
#include <math.h>
#include <stdlib.h>

#include "parts/rounding.h"

// glibc has vector forms, within 4 ulp, but offers them only to -ffast-math.
#if defined(__GLIBC__) && defined(__x86_64__) && !defined(__clang__)
#define UNCUDA_VECTORISED extern "C" __attribute__((simd("notinbranch"))) float
UNCUDA_VECTORISED expf(float) noexcept;
UNCUDA_VECTORISED logf(float) noexcept;
UNCUDA_VECTORISED sinf(float) noexcept;
UNCUDA_VECTORISED cosf(float) noexcept;
UNCUDA_VECTORISED powf(float, float) noexcept;
#if __GLIBC_PREREQ(2, 35)
UNCUDA_VECTORISED exp2f(float) noexcept;
UNCUDA_VECTORISED expm1f(float) noexcept;
UNCUDA_VECTORISED log2f(float) noexcept;
UNCUDA_VECTORISED log1pf(float) noexcept;
UNCUDA_VECTORISED tanhf(float) noexcept;
UNCUDA_VECTORISED erff(float) noexcept;
#endif
#undef UNCUDA_VECTORISED

// On x86 these would otherwise be calls.
extern "C" inline __attribute__((gnu_inline)) float fmaxf(
    float a, float b) noexcept {
  return ((a < b) | (a != a)) ? b : a;
}
extern "C" inline __attribute__((gnu_inline)) float fminf(
    float a, float b) noexcept {
  return ((a > b) | (a != a)) ? b : a;
}
#endif

// glibc declares these names, so they must be defined as it declares them.
extern "C" {
inline float __expf(float x) noexcept {
  return expf(x);
}
inline float __exp10f(float x) noexcept {
  return powf(10, x);
}
inline float __logf(float x) noexcept {
  return logf(x);
}
inline float __log2f(float x) noexcept {
  return log2f(x);
}
inline float __log10f(float x) noexcept {
  return log10f(x);
}
inline float __sinf(float x) noexcept {
  return sinf(x);
}
inline float __cosf(float x) noexcept {
  return cosf(x);
}
inline float __tanf(float x) noexcept {
  return tanf(x);
}
inline float __tanhf(float x) noexcept {
  return tanhf(x);
}
inline float __powf(float x, float y) noexcept {
  return powf(x, y);
}
inline void __sincosf(float x, float* sine, float* cosine) noexcept {
  *sine = sinf(x);
  *cosine = cosf(x);
}
inline double rsqrt(double x) noexcept {
  return 1 / sqrt(x);
}
inline float rsqrtf(float x) noexcept {
  return 1 / sqrtf(x);
}
inline double sinpi(double x) noexcept {
  const double turn = remainder(x, 2);
  return sin(M_PI * (fabs(turn) > 0.5 ? copysign(1.0, turn) - turn : turn));
}
inline double cospi(double x) noexcept {
  return sinpi(0.5 - fabs(remainder(x, 2)));
}
inline float sinpif(float x) noexcept {
  return sinpi(x);
}
inline float cospif(float x) noexcept {
  return cospi(x);
}
}

inline double rcbrt(double x) {
  return 1 / cbrt(x);
}
inline double rhypot(double x, double y) {
  return 1 / hypot(x, y);
}
inline double norm3d(double x, double y, double z) {
  return hypot(hypot(x, y), z);
}
inline double rnorm3d(double x, double y, double z) {
  return 1 / norm3d(x, y, z);
}
inline double normcdf(double x) {
  return erfc(-x * M_SQRT1_2) / 2;
}
inline void sincospi(double x, double* sine, double* cosine) {
  *sine = sinpi(x);
  *cosine = cospi(x);
}
inline double erfinv(double y) {
  const double size = fabs(y);
  if (!(size < 1)) {
    return size == 1 ? y * HUGE_VAL : NAN;
  }
  // Newton's method, from an estimate that is within a tenth.
  double x = sqrt(-log1p(-size * size) * M_PI / 4);
  for (int step = 0; step < 16; ++step) {
    const double excess = size < 0.5 ? erf(x) - size : (1 - size) - erfc(x);
    x -= excess / (M_2_SQRTPI * exp(-x * x) - x * excess);
  }
  return copysign(x, y);
}

inline float rcbrtf(float x) {
  return rcbrt(x);
}
inline float rhypotf(float x, float y) {
  return rhypot(x, y);
}
inline float norm3df(float x, float y, float z) {
  return norm3d(x, y, z);
}
inline float rnorm3df(float x, float y, float z) {
  return rnorm3d(x, y, z);
}
inline float normcdff(float x) {
  return normcdf(x);
}
inline float erfinvf(float y) {
  return erfinv(y);
}
inline void sincospif(float x, float* sine, float* cosine) {
  *sine = sinpif(x);
  *cosine = cospif(x);
}
inline float rsqrt(float x) {
  return rsqrtf(x);
}
inline float normcdf(float x) {
  return normcdff(x);
}
inline float erfinv(float y) {
  return erfinvf(y);
}
inline void sincos(float x, float* sine, float* cosine) {
  __sincosf(x, sine, cosine);
}
inline float fdividef(float x, float y) {
  return x / y;
}
inline float __fdividef(float x, float y) {
  return x / y;
}
inline float __saturatef(float x) {
  return x > 0 ? (x < 1 ? x : 1) : 0;
}

namespace uncuda::kernels {

// Keeps a product from being fused with an addition. With clang, a pragma does.
template <typename Real>
Real rounded(Real value) {
#ifdef __CUDA__
  return value;
#else
  const volatile Real stored = value;
  return stored;
#endif
}

}  // namespace uncuda::kernels

#ifdef __CUDA__
#define UNCUDA_UNFUSED _Pragma("clang fp contract(off)")
#else
#define UNCUDA_UNFUSED
#endif
#define UNCUDA_ROUNDED(name, T, sign)           \
  inline T name(T a, T b) {                     \
    UNCUDA_UNFUSED                              \
    using uncuda::kernels::rounded;             \
    return rounded(rounded(a) sign rounded(b)); \
  }
#define UNCUDA_ARITHMETIC(p, T)       \
  UNCUDA_ROUNDED(__##p##add_rn, T, +) \
  UNCUDA_ROUNDED(__##p##sub_rn, T, -) \
  UNCUDA_ROUNDED(__##p##mul_rn, T, *) \
  inline T __##p##div_rn(T a, T b) {  \
    return a / b;                     \
  }                                   \
  inline T __##p##rcp_rn(T a) {       \
    return 1 / a;                     \
  }                                   \
  inline T __##p##sqrt_rn(T a) {      \
    return sqrt(a);                   \
  }
UNCUDA_ARITHMETIC(f, float)
UNCUDA_ARITHMETIC(d, double)
#undef UNCUDA_ARITHMETIC
#undef UNCUDA_ROUNDED
#undef UNCUDA_UNFUSED
inline float __fmaf_rn(float a, float b, float c) {
  return fmaf(a, b, c);
}
inline float __fmaf_ieee_rn(float a, float b, float c) {
  return fmaf(a, b, c);
}
inline double __fma_rn(double a, double b, double c) {
  return fma(a, b, c);
}
inline float __frsqrt_rn(float x) {
  return rsqrt(double{x});
}

// Not templates, so that they win over those of `using namespace std`.
#define UNCUDA_EXTREMES(Result, A, B)                               \
  inline Result min(A a, B b) {                                     \
    return static_cast<Result>(a) < static_cast<Result>(b) ? a : b; \
  }                                                                 \
  inline Result max(A a, B b) {                                     \
    return static_cast<Result>(a) > static_cast<Result>(b) ? a : b; \
  }
#define UNCUDA_INTEGER_EXTREMES(T)           \
  UNCUDA_EXTREMES(T, T, T)                   \
  UNCUDA_EXTREMES(unsigned T, unsigned T, T) \
  UNCUDA_EXTREMES(unsigned T, T, unsigned T) \
  UNCUDA_EXTREMES(unsigned T, unsigned T, unsigned T)
UNCUDA_INTEGER_EXTREMES(int)
UNCUDA_INTEGER_EXTREMES(long)
UNCUDA_INTEGER_EXTREMES(long long)
#undef UNCUDA_INTEGER_EXTREMES
#undef UNCUDA_EXTREMES
inline float min(float a, float b) {
  return fminf(a, b);
}
inline float max(float a, float b) {
  return fmaxf(a, b);
}
inline double min(double a, double b) {
  return ((a > b) | (a != a)) ? b : a;
}
inline double max(double a, double b) {
  return ((a < b) | (a != a)) ? b : a;
}
inline double min(float a, double b) {
  return min(double{a}, b);
}
inline double max(float a, double b) {
  return max(double{a}, b);
}
inline double min(double a, float b) {
  return min(a, double{b});
}
inline double max(double a, float b) {
  return max(a, double{b});
}
inline unsigned umin(unsigned a, unsigned b) {
  return min(a, b);
}
inline unsigned umax(unsigned a, unsigned b) {
  return max(a, b);
}
inline long long llmin(long long a, long long b) {
  return min(a, b);
}
inline long long llmax(long long a, long long b) {
  return max(a, b);
}
inline unsigned long long ullmin(unsigned long long a, unsigned long long b) {
  return min(a, b);
}
inline unsigned long long ullmax(unsigned long long a, unsigned long long b) {
  return max(a, b);
}
