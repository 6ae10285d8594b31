// Intrinsics for several integers in one word, and for dynamic programming.
#pragma once

#include "../math_functions.h"
#include "ptx/integers.h"

// `result` is in terms of the parts a and b, of x and y.
#define UNCUDA_PARTS(name, T, parts, modes, result)           \
  inline unsigned __v##name##parts(unsigned x, unsigned y) {  \
    using namespace uncuda::ptx;                              \
    return for_each_part<T, T, T, parts, modes>(              \
        x, y, 0, [](int a, int b) -> int { return result; }); \
  }
#define UNCUDA_SIMD(name, T, modes, result) \
  UNCUDA_PARTS(name, T, 2, modes, result)   \
  UNCUDA_PARTS(name, T, 4, modes, result)
#define UNCUDA_BY_SIGN(name, modes, result) \
  UNCUDA_SIMD(name##s, int, modes, result)  \
  UNCUDA_SIMD(name##u, unsigned, modes, result)
#define UNCUDA_WRAPPING(name, result)          \
  UNCUDA_SIMD(name, int, 0, result)            \
  UNCUDA_SIMD(name##ss, int, is::sat_, result) \
  UNCUDA_SIMD(name##us, unsigned, is::sat_, result)
#define UNCUDA_ORDER(name, sign)            \
  UNCUDA_BY_SIGN(cmp##name, 0, -(a sign b)) \
  UNCUDA_BY_SIGN(set##name, 0, a sign b)
#define UNCUDA_FROM_ZERO(name, binary)       \
  inline unsigned __v##name##2(unsigned x) { \
    return __v##binary##2(0, x);             \
  }                                          \
  inline unsigned __v##name##4(unsigned x) { \
    return __v##binary##4(0, x);             \
  }
UNCUDA_WRAPPING(add, a + b)
UNCUDA_WRAPPING(sub, a - b)
UNCUDA_BY_SIGN(avg, 0, (a + b + (a + b >= 0)) >> 1)
UNCUDA_BY_SIGN(absdiff, 0, a < b ? b - a : a - b)
UNCUDA_BY_SIGN(sad, is::add_, a < b ? b - a : a - b)
UNCUDA_BY_SIGN(min, 0, a < b ? a : b)
UNCUDA_BY_SIGN(max, 0, a > b ? a : b)
UNCUDA_SIMD(haddu, unsigned, 0, (a + b) >> 1)
UNCUDA_SIMD(cmpeq, int, 0, -(a == b))
UNCUDA_SIMD(cmpne, int, 0, -(a != b))
UNCUDA_SIMD(seteq, int, 0, a == b)
UNCUDA_SIMD(setne, int, 0, a != b)
UNCUDA_ORDER(lt, <)
UNCUDA_ORDER(le, <=)
UNCUDA_ORDER(gt, >)
UNCUDA_ORDER(ge, >=)
UNCUDA_FROM_ZERO(abs, absdiffs)
UNCUDA_FROM_ZERO(neg, sub)
UNCUDA_FROM_ZERO(negss, subss)
#undef UNCUDA_FROM_ZERO
#undef UNCUDA_ORDER
#undef UNCUDA_WRAPPING
#undef UNCUDA_BY_SIGN
#undef UNCUDA_SIMD
#undef UNCUDA_PARTS

inline unsigned __vabsss2(unsigned x) {
  return __vmaxs2(x, __vnegss2(x));
}
inline unsigned __vabsss4(unsigned x) {
  return __vmaxs4(x, __vnegss4(x));
}

#define UNCUDA_DOT(half, T, Pair, Four, shift)                       \
  inline T __dp2a_##half(T a, T b, T sum) {                          \
    return sum + uncuda::ptx::dot<T, T, 2>(a, unsigned(b) >> shift); \
  }                                                                  \
  inline T __dp2a_##half(Pair a, Four b, T sum) {                    \
    using uncuda::kernels::copy_bits;                                \
    return __dp2a_##half(copy_bits<T>(a), copy_bits<T>(b), sum);     \
  }
UNCUDA_DOT(lo, int, short2, char4, 0)
UNCUDA_DOT(hi, int, short2, char4, 16)
UNCUDA_DOT(lo, unsigned, ushort2, uchar4, 0)
UNCUDA_DOT(hi, unsigned, ushort2, uchar4, 16)
#undef UNCUDA_DOT

#define UNCUDA_THREE(name, type, T, extreme, sum)  \
  inline T __vi##name##3_##type(T a, T b, T c) {   \
    return extreme(extreme(a, b), c);              \
  }                                                \
  inline T __viadd##name##_##type(T a, T b, T c) { \
    return extreme(T(sum), c);                     \
  }
#define UNCUDA_RECTIFIED(name, type, T, extreme, most)    \
  inline T __vi##name##_##type##_relu(T a, T b) {         \
    return most(extreme(a, b), 0);                        \
  }                                                       \
  inline T __vi##name##3_##type##_relu(T a, T b, T c) {   \
    return most(__vi##name##3_##type(a, b, c), 0);        \
  }                                                       \
  inline T __viadd##name##_##type##_relu(T a, T b, T c) { \
    return most(__viadd##name##_##type(a, b, c), 0);      \
  }
// These also tell whether `a` was chosen.
#define UNCUDA_TELLING(name, sign, T)                            \
  inline T __vib##name##_##sign##32(T a, T b, bool* is_a) {      \
    *is_a = name(a, b) == a;                                     \
    return name(a, b);                                           \
  }                                                              \
  inline unsigned __vib##name##_##sign##16x2(                    \
      unsigned a, unsigned b, bool* high_is_a, bool* low_is_a) { \
    const unsigned chosen = __v##name##sign##2(a, b);            \
    *high_is_a = (chosen ^ a) >> 16 == 0;                        \
    *low_is_a = (chosen ^ a) << 16 == 0;                         \
    return chosen;                                               \
  }
#define UNCUDA_DYNAMIC(name)                                        \
  UNCUDA_THREE(name, s32, int, name, 0U + a + b)                    \
  UNCUDA_THREE(name, u32, unsigned, name, a + b)                    \
  UNCUDA_THREE(name, s16x2, unsigned, __v##name##s2, __vadd2(a, b)) \
  UNCUDA_THREE(name, u16x2, unsigned, __v##name##u2, __vadd2(a, b)) \
  UNCUDA_RECTIFIED(name, s32, int, name, max)                       \
  UNCUDA_RECTIFIED(name, s16x2, unsigned, __v##name##s2, __vmaxs2)  \
  UNCUDA_TELLING(name, s, int)                                      \
  UNCUDA_TELLING(name, u, unsigned)
UNCUDA_DYNAMIC(min)
UNCUDA_DYNAMIC(max)
#undef UNCUDA_DYNAMIC
#undef UNCUDA_TELLING
#undef UNCUDA_RECTIFIED
#undef UNCUDA_THREE
