// What CUDA adds to the C maths library. The fast intrinsics are as exact as
// the functions that they stand for.
#pragma once

// Unlike <cmath>, these put the float overloads in the global namespace.
#include <math.h>
#include <stdlib.h>

#include "parts/directed.h"
#include "parts/vector_maths.h"

#ifdef __APPLE__
#include "parts/maths_macos.h"
#endif

#if defined(__GLIBC__) && defined(__x86_64__) && !defined(__clang__)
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
inline double norm4d(double x, double y, double z, double w) {
  return hypot(hypot(x, y), hypot(z, w));
}
inline double rnorm4d(double x, double y, double z, double w) {
  return 1 / norm4d(x, y, z, w);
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
inline double erfcx(double x) {
  if (x < 25) {
    return exp(x * x) * (1 + (x > -27 ? fma(x, x, -(x * x)) : 0)) * erfc(x);
  }
  double series = 1;
  for (int odd = 13; odd > 0; odd -= 2) {
    series = 1 - series * odd / (2 * x * x);
  }
  return series * M_2_SQRTPI / 2 / x;
}
inline double erfcinv(double y) {
  if (!(y > 0 && y < 0.5)) {
    return y < 0 ? NAN : erfinv(1 - y);
  }
  // Newton's method on the logarithm, which does not underflow.
  double x = sqrt(-log(y));
  for (int step = 0; step < 8; ++step) {
    x += (log(erfcx(x)) - x * x - log(y)) * erfcx(x) / M_2_SQRTPI;
  }
  return x;
}
inline double normcdfinv(double p) {
  return -M_SQRT2 * erfcinv(2 * p);
}

namespace uncuda::kernels {

// By its power series, whose terms all have one sign.
inline double modified_bessel(int order, double x) {
  double term = order == 0 ? 1 : x / 2, sum = term;
  for (int k = 1; fabs(term) > fabs(sum) * 0x1p-54; ++k) {
    sum += term *= x / 2 / k * (x / 2 / (k + order));
  }
  return sum;
}

template <typename Real>
double length(int count, const Real* all) {
  double so_far = 0;
  for (int at = 0; at < count; ++at) {
    so_far = hypot(so_far, double{all[at]});
  }
  return so_far;
}

}  // namespace uncuda::kernels

inline double cyl_bessel_i0(double x) {
  return x != x ? x : uncuda::kernels::modified_bessel(0, x);
}
inline double cyl_bessel_i1(double x) {
  return uncuda::kernels::modified_bessel(1, x);
}
inline double norm(int count, const double* all) {
  return uncuda::kernels::length(count, all);
}
inline double rnorm(int count, const double* all) {
  return 1 / norm(count, all);
}

#define UNCUDA_FOR_FLOAT(name)    \
  inline float name##f(float x) { \
    return name(double{x});       \
  }                               \
  inline float name(float x) {    \
    return name##f(x);            \
  }
UNCUDA_FOR_FLOAT(rcbrt)
UNCUDA_FOR_FLOAT(normcdf)
UNCUDA_FOR_FLOAT(normcdfinv)
UNCUDA_FOR_FLOAT(erfinv)
UNCUDA_FOR_FLOAT(erfcinv)
UNCUDA_FOR_FLOAT(erfcx)
UNCUDA_FOR_FLOAT(cyl_bessel_i0)
UNCUDA_FOR_FLOAT(cyl_bessel_i1)
#undef UNCUDA_FOR_FLOAT

inline float normf(int count, const float* all) {
  return uncuda::kernels::length(count, all);
}
inline float rnormf(int count, const float* all) {
  return 1 / uncuda::kernels::length(count, all);
}
inline float norm4df(float x, float y, float z, float w) {
  return norm4d(x, y, z, w);
}
inline float rnorm4df(float x, float y, float z, float w) {
  return rnorm4d(x, y, z, w);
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
inline void sincospif(float x, float* sine, float* cosine) {
  *sine = sinpif(x);
  *cosine = cospif(x);
}
inline float __sin2pif(float x) {
  return sinpi(2.0 * x);
}
inline float __cos2pif(float x) {
  return cospi(2.0 * x);
}
inline void __sincos2pif(float x, float* sine, float* cosine) {
  *sine = __sin2pif(x);
  *cosine = __cos2pif(x);
}
inline float rsqrt(float x) {
  return rsqrtf(x);
}
inline void sincos(float x, float* sine, float* cosine) {
  __sincosf(x, sine, cosine);
}
inline double fdivide(double x, double y) {
  return x / y;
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

#define UNCUDA_TOWARDS(name, T, rounding, parameters, ...)            \
  inline T name parameters {                                          \
    using namespace uncuda::kernels;                                  \
    return round_towards(Rounding::rounding, Operation::__VA_ARGS__); \
  }
#define UNCUDA_DIRECTED(name, T, ...)              \
  UNCUDA_TOWARDS(name##_rz, T, kZero, __VA_ARGS__) \
  UNCUDA_TOWARDS(name##_rd, T, kDown, __VA_ARGS__) \
  UNCUDA_TOWARDS(name##_ru, T, kUp, __VA_ARGS__)
#define UNCUDA_ARITHMETIC(p, T)                               \
  UNCUDA_DIRECTED(__##p##add, T, (T a, T b), kAdd, a, b)      \
  UNCUDA_DIRECTED(__##p##sub, T, (T a, T b), kAdd, a, -b)     \
  UNCUDA_DIRECTED(__##p##mul, T, (T a, T b), kMultiply, a, b) \
  UNCUDA_DIRECTED(__##p##div, T, (T a, T b), kDivide, a, b)   \
  UNCUDA_DIRECTED(__##p##rcp, T, (T a), kDivide, T{1}, a)     \
  UNCUDA_DIRECTED(__##p##sqrt, T, (T a), kRoot, a)
#define UNCUDA_FUSED(name, T) \
  UNCUDA_DIRECTED(name, T, (T a, T b, T c), kFused, a, b, c)
UNCUDA_ARITHMETIC(f, float)
UNCUDA_ARITHMETIC(d, double)
UNCUDA_FUSED(__fmaf, float)
UNCUDA_FUSED(__fmaf_ieee, float)
UNCUDA_FUSED(__fma, double)
#undef UNCUDA_FUSED
#undef UNCUDA_ARITHMETIC
#undef UNCUDA_DIRECTED
#undef UNCUDA_TOWARDS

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
