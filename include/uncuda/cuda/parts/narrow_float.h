// A 16-bit float and its pair. Included once for each, with these defined:
//   UNCUDA_ONE, UNCUDA_TWO   the two types
//   UNCUDA_ONE_RAW, UNCUDA_TWO_RAW, UNCUDA_FORMAT
//   UNCUDA_NAME(a, b)        the type's name between a and b
//   UNCUDA_CONVERSIONS, UNCUDA_OPERATORS, UNCUDA_PAIR_OPERATORS   if wanted
// A float has over twice their precision, so arithmetic that goes through one
// is still rounded correctly.

struct alignas(2) UNCUDA_ONE_RAW {
  unsigned short x;
};
struct alignas(4) UNCUDA_TWO_RAW {
  unsigned short x, y;
};

struct alignas(2) UNCUDA_ONE {
  UNCUDA_ONE() = default;
  constexpr UNCUDA_ONE(const UNCUDA_ONE_RAW& raw) : __x(raw.x) {}
  operator UNCUDA_ONE_RAW() const {
    return {__x};
  }
#ifdef UNCUDA_CONVERSIONS
  UNCUDA_ONE(float value) : __x(UNCUDA_FORMAT::encode(value)) {}
  UNCUDA_ONE(double value) : UNCUDA_ONE(uncuda::kernels::to_odd_float(value)) {}
  template <typename T, typename = std::enable_if_t<std::is_integral_v<T>>>
  UNCUDA_ONE(T value) : UNCUDA_ONE(static_cast<double>(value)) {}
  operator float() const {
    return UNCUDA_FORMAT::decode(__x);
  }
#endif

  unsigned short __x;
};

struct alignas(4) UNCUDA_TWO {
  UNCUDA_TWO() = default;
  constexpr UNCUDA_TWO(const UNCUDA_ONE& x, const UNCUDA_ONE& y) : x(x), y(y) {}
  constexpr UNCUDA_TWO(const UNCUDA_TWO_RAW& raw)
      : x(UNCUDA_ONE_RAW{raw.x}), y(UNCUDA_ONE_RAW{raw.y}) {}
  operator UNCUDA_TWO_RAW() const {
    return {x.__x, y.__x};
  }

  UNCUDA_ONE x, y;
};

#define UNCUDA_NARROW UNCUDA_NAME(__float2, )
#define UNCUDA_WIDEN UNCUDA_NAME(__, 2float)

// ---- Conversions ----

inline UNCUDA_ONE UNCUDA_NARROW(float a) {
  return UNCUDA_ONE_RAW{UNCUDA_FORMAT::encode(a)};
}
inline float UNCUDA_WIDEN(UNCUDA_ONE a) {
  return UNCUDA_FORMAT::decode(a.__x);
}
inline UNCUDA_ONE UNCUDA_NAME(__double2, )(double a) {
  return UNCUDA_NARROW(uncuda::kernels::to_odd_float(a));
}
inline UNCUDA_ONE UNCUDA_NAME(__float2, _rn)(float a) {
  return UNCUDA_NARROW(a);
}
#define UNCUDA_DIRECTED(mode, up)                               \
  inline UNCUDA_ONE UNCUDA_NAME(__float2, mode)(float a) {      \
    return UNCUDA_ONE_RAW{                                      \
        uncuda::kernels::encode_towards<UNCUDA_FORMAT>(a, up)}; \
  }
UNCUDA_DIRECTED(_rd, false)
UNCUDA_DIRECTED(_ru, true)
UNCUDA_DIRECTED(_rz, a < 0)

#define UNCUDA_ROUND(suffix, T, round)                             \
  inline T UNCUDA_NAME(__, suffix)(UNCUDA_ONE a) {                 \
    return uncuda::kernels::to_integer<T>(round(UNCUDA_WIDEN(a))); \
  }
#define UNCUDA_FROM(name, T, mode)                                        \
  inline UNCUDA_ONE UNCUDA_NAME(__##name##2, mode)(T a) {                 \
    return UNCUDA_NAME(__float2, mode)(uncuda::kernels::to_odd_float(a)); \
  }
#define UNCUDA_INTEGER(name, T)                          \
  UNCUDA_FROM(name, T, _rz)                              \
  UNCUDA_FROM(name, T, _rd)                              \
  UNCUDA_FROM(name, T, _ru)                              \
  UNCUDA_ROUND(2##name##_rn, T, nearbyintf)              \
  UNCUDA_ROUND(2##name##_rz, T, truncf)                  \
  UNCUDA_ROUND(2##name##_rd, T, floorf)                  \
  UNCUDA_ROUND(2##name##_ru, T, ceilf)                   \
  inline UNCUDA_ONE UNCUDA_NAME(__##name##2, _rn)(T a) { \
    return UNCUDA_NAME(__double2, )(a);                  \
  }
UNCUDA_INTEGER(short, short)
UNCUDA_INTEGER(ushort, unsigned short)
UNCUDA_INTEGER(int, int)
UNCUDA_INTEGER(uint, unsigned)
UNCUDA_INTEGER(ll, long long)
UNCUDA_INTEGER(ull, unsigned long long)

UNCUDA_ROUND(2char_rz, signed char, truncf)
UNCUDA_ROUND(2uchar_rz, unsigned char, truncf)

inline short UNCUDA_NAME(__, _as_short)(UNCUDA_ONE a) {
  return a.__x;
}
inline unsigned short UNCUDA_NAME(__, _as_ushort)(UNCUDA_ONE a) {
  return a.__x;
}
inline UNCUDA_ONE UNCUDA_NAME(__ushort_as_, )(unsigned short a) {
  return UNCUDA_ONE_RAW{a};
}
inline UNCUDA_ONE UNCUDA_NAME(__short_as_, )(short a) {
  return UNCUDA_NAME(__ushort_as_, )(a);
}

inline UNCUDA_TWO UNCUDA_NAME(make_, 2)(UNCUDA_ONE a, UNCUDA_ONE b) {
  return {a, b};
}
inline UNCUDA_TWO UNCUDA_NAME(__halves2, 2)(UNCUDA_ONE a, UNCUDA_ONE b) {
  return {a, b};
}
inline UNCUDA_TWO UNCUDA_NAME(__floats2, 2_rn)(float a, float b) {
  return {UNCUDA_NARROW(a), UNCUDA_NARROW(b)};
}
inline UNCUDA_TWO UNCUDA_NAME(__float2, 2_rn)(float a) {
  return {UNCUDA_NARROW(a), UNCUDA_NARROW(a)};
}
inline UNCUDA_TWO UNCUDA_NAME(__float22, 2_rn)(float2 a) {
  return {UNCUDA_NARROW(a.x), UNCUDA_NARROW(a.y)};
}
inline float2 UNCUDA_NAME(__, 22float2)(UNCUDA_TWO a) {
  return {UNCUDA_WIDEN(a.x), UNCUDA_WIDEN(a.y)};
}
inline float __low2float(UNCUDA_TWO a) {
  return UNCUDA_WIDEN(a.x);
}
inline float __high2float(UNCUDA_TWO a) {
  return UNCUDA_WIDEN(a.y);
}
inline UNCUDA_ONE UNCUDA_NAME(__low2, )(UNCUDA_TWO a) {
  return a.x;
}
inline UNCUDA_ONE UNCUDA_NAME(__high2, )(UNCUDA_TWO a) {
  return a.y;
}
inline UNCUDA_TWO UNCUDA_NAME(__low2, 2)(UNCUDA_TWO a) {
  return {a.x, a.x};
}
inline UNCUDA_TWO UNCUDA_NAME(__high2, 2)(UNCUDA_TWO a) {
  return {a.y, a.y};
}
inline UNCUDA_TWO UNCUDA_NAME(__lows2, 2)(UNCUDA_TWO a, UNCUDA_TWO b) {
  return {a.x, b.x};
}
inline UNCUDA_TWO UNCUDA_NAME(__highs2, 2)(UNCUDA_TWO a, UNCUDA_TWO b) {
  return {a.y, b.y};
}
inline UNCUDA_TWO __lowhigh2highlow(UNCUDA_TWO a) {
  return {a.y, a.x};
}

// ---- Arithmetic. Each `result` is in terms of the floats x and y. ----

#define UNCUDA_UNARY(one, two, result)  \
  inline UNCUDA_ONE one(UNCUDA_ONE a) { \
    const float x = UNCUDA_WIDEN(a);    \
    return UNCUDA_NARROW(result);       \
  }                                     \
  inline UNCUDA_TWO two(UNCUDA_TWO a) { \
    return {one(a.x), one(a.y)};        \
  }
#define UNCUDA_BINARY(one, two, result)                   \
  inline UNCUDA_ONE one(UNCUDA_ONE a, UNCUDA_ONE b) {     \
    const float x = UNCUDA_WIDEN(a), y = UNCUDA_WIDEN(b); \
    return UNCUDA_NARROW(result);                         \
  }                                                       \
  inline UNCUDA_TWO two(UNCUDA_TWO a, UNCUDA_TWO b) {     \
    return {one(a.x, b.x), one(a.y, b.y)};                \
  }
#define UNCUDA_FUSED(one, two, result)                              \
  inline UNCUDA_ONE one(UNCUDA_ONE a, UNCUDA_ONE b, UNCUDA_ONE c) { \
    const float x = uncuda::kernels::to_odd_float(                  \
        uncuda::kernels::odd_multiply_add(                          \
            UNCUDA_WIDEN(a), UNCUDA_WIDEN(b), UNCUDA_WIDEN(c)));    \
    return UNCUDA_NARROW(result);                                   \
  }                                                                 \
  inline UNCUDA_TWO two(UNCUDA_TWO a, UNCUDA_TWO b, UNCUDA_TWO c) { \
    return {one(a.x, b.x, c.x), one(a.y, b.y, c.y)};                \
  }
#define UNCUDA_BASIC(name, result)             \
  UNCUDA_BINARY(name, name##2, result)         \
  UNCUDA_BINARY(name##_rn, name##2_rn, result) \
  UNCUDA_BINARY(name##_sat, name##2_sat, __saturatef(result))
#define UNCUDA_MATHS(name) UNCUDA_UNARY(h##name, h2##name, name##f(x))
#define UNCUDA_COMPARE(name, result)                              \
  inline bool __h##name(UNCUDA_ONE a, UNCUDA_ONE b) {             \
    const float x = UNCUDA_WIDEN(a), y = UNCUDA_WIDEN(b);         \
    return result;                                                \
  }                                                               \
  inline bool __hb##name##2(UNCUDA_TWO a, UNCUDA_TWO b) {         \
    return __h##name(a.x, b.x) && __h##name(a.y, b.y);            \
  }                                                               \
  inline UNCUDA_TWO __h##name##2(UNCUDA_TWO a, UNCUDA_TWO b) {    \
    return {                                                      \
        UNCUDA_NARROW(__h##name(a.x, b.x)),                       \
        UNCUDA_NARROW(__h##name(a.y, b.y))};                      \
  }                                                               \
  inline unsigned __h##name##2_mask(UNCUDA_TWO a, UNCUDA_TWO b) { \
    return (__h##name(a.x, b.x) ? 0xFFFFU : 0) |                  \
           (__h##name(a.y, b.y) ? 0xFFFF0000 : 0);                \
  }

UNCUDA_BASIC(__hadd, x + y)
UNCUDA_BASIC(__hsub, x - y)
UNCUDA_BASIC(__hmul, (x * y))
UNCUDA_BINARY(__hdiv, __h2div, x / y)
UNCUDA_BINARY(__hmax, __hmax2, fmaxf(x, y))
UNCUDA_BINARY(__hmin, __hmin2, fminf(x, y))
UNCUDA_BINARY(__hmax_nan, __hmax2_nan, x > y || x != x ? x : y)
UNCUDA_BINARY(__hmin_nan, __hmin2_nan, x < y || x != x ? x : y)
UNCUDA_FUSED(__hfma, __hfma2, x)
UNCUDA_FUSED(__hfma_sat, __hfma2_sat, __saturatef(x))
UNCUDA_FUSED(__hfma_relu, __hfma2_relu, x < 0 ? 0 : x)
UNCUDA_UNARY(__hneg, __hneg2, -x)
UNCUDA_UNARY(__habs, __habs2, fabsf(x))
UNCUDA_UNARY(hrcp, h2rcp, 1 / x)
UNCUDA_UNARY(hexp10, h2exp10, __exp10f(x))
UNCUDA_UNARY(htanh_approx, h2tanh_approx, tanhf(x))
UNCUDA_MATHS(sqrt)
UNCUDA_MATHS(rsqrt)
UNCUDA_MATHS(exp)
UNCUDA_MATHS(exp2)
UNCUDA_MATHS(log)
UNCUDA_MATHS(log2)
UNCUDA_MATHS(log10)
UNCUDA_MATHS(sin)
UNCUDA_MATHS(cos)
UNCUDA_MATHS(tanh)
UNCUDA_MATHS(ceil)
UNCUDA_MATHS(floor)
UNCUDA_MATHS(trunc)
UNCUDA_MATHS(rint)
UNCUDA_COMPARE(eq, x == y)
UNCUDA_COMPARE(ne, (x < y) || (x > y))
UNCUDA_COMPARE(lt, x < y)
UNCUDA_COMPARE(le, x <= y)
UNCUDA_COMPARE(gt, x > y)
UNCUDA_COMPARE(ge, x >= y)
UNCUDA_COMPARE(equ, !(x < y) && !(x > y))
UNCUDA_COMPARE(neu, x != y)
UNCUDA_COMPARE(ltu, !(x >= y))
UNCUDA_COMPARE(leu, !(x > y))
UNCUDA_COMPARE(gtu, !(x <= y))
UNCUDA_COMPARE(geu, !(x < y))

// Of complex numbers.
inline UNCUDA_TWO __hcmadd(UNCUDA_TWO a, UNCUDA_TWO b, UNCUDA_TWO c) {
  return {
      __hfma(__hneg(a.y), b.y, __hfma(a.x, b.x, c.x)),
      __hfma(a.y, b.x, __hfma(a.x, b.y, c.y))};
}

inline bool __hisnan(UNCUDA_ONE a) {
  return __hneu(a, a);
}
inline UNCUDA_TWO __hisnan2(UNCUDA_TWO a) {
  return __hneu2(a, a);
}
inline int __hisinf(UNCUDA_ONE a) {
  return (UNCUDA_WIDEN(a) == HUGE_VALF) - (UNCUDA_WIDEN(a) == -HUGE_VALF);
}

// ---- Atomics ----

inline UNCUDA_ONE atomicAdd(UNCUDA_ONE* address, UNCUDA_ONE value) {
  return uncuda::kernels::update_atomically(
      address, [value](UNCUDA_ONE old) { return __hadd(old, value); });
}
inline UNCUDA_TWO atomicAdd(UNCUDA_TWO* address, UNCUDA_TWO value) {
  return uncuda::kernels::update_atomically(
      address, [value](UNCUDA_TWO old) { return __hadd2(old, value); });
}

// ---- Operators ----

#define UNCUDA_OPERATOR(T, sign, function)          \
  inline T operator sign(const T& a, const T& b) {  \
    return function(a, b);                          \
  }                                                 \
  inline T& operator sign## = (T & a, const T& b) { \
    return a = function(a, b);                      \
  }
#define UNCUDA_RELATION(T, sign, function)            \
  inline bool operator sign(const T& a, const T& b) { \
    return function(a, b);                            \
  }
#define UNCUDA_STEP(T, sign, change, one) \
  inline T& operator sign(T& a) {         \
    return a change one(1);               \
  }                                       \
  inline T operator sign(T& a, int) {     \
    const T old = a;                      \
    sign a;                               \
    return old;                           \
  }
#define UNCUDA_ALL_OPERATORS(T, compare, n, divide, one) \
  UNCUDA_OPERATOR(T, +, __hadd##n)                       \
  UNCUDA_OPERATOR(T, -, __hsub##n)                       \
  UNCUDA_OPERATOR(T, *, __hmul##n)                       \
  UNCUDA_OPERATOR(T, /, divide)                          \
  UNCUDA_RELATION(T, ==, compare##eq##n)                 \
  UNCUDA_RELATION(T, !=, compare##neu##n)                \
  UNCUDA_RELATION(T, <, compare##lt##n)                  \
  UNCUDA_RELATION(T, <=, compare##le##n)                 \
  UNCUDA_RELATION(T, >, compare##gt##n)                  \
  UNCUDA_RELATION(T, >=, compare##ge##n)                 \
  UNCUDA_STEP(T, ++, +=, one)                            \
  UNCUDA_STEP(T, --, -=, one)                            \
  inline T operator+(const T& a) {                       \
    return a;                                            \
  }                                                      \
  inline T operator-(const T& a) {                       \
    return __hneg##n(a);                                 \
  }

#ifdef UNCUDA_OPERATORS
UNCUDA_ALL_OPERATORS(UNCUDA_ONE, __h, , __hdiv, UNCUDA_NARROW)
#endif
#ifdef UNCUDA_PAIR_OPERATORS
UNCUDA_ALL_OPERATORS(UNCUDA_TWO, __hb, 2, __h2div, UNCUDA_NAME(__float2, 2_rn))
#endif

#undef UNCUDA_NARROW
#undef UNCUDA_WIDEN
#undef UNCUDA_DIRECTED
#undef UNCUDA_ROUND
#undef UNCUDA_FROM
#undef UNCUDA_INTEGER
#undef UNCUDA_UNARY
#undef UNCUDA_BINARY
#undef UNCUDA_FUSED
#undef UNCUDA_BASIC
#undef UNCUDA_MATHS
#undef UNCUDA_COMPARE
#undef UNCUDA_OPERATOR
#undef UNCUDA_RELATION
#undef UNCUDA_STEP
#undef UNCUDA_ALL_OPERATORS
#undef UNCUDA_ONE
#undef UNCUDA_TWO
#undef UNCUDA_ONE_RAW
#undef UNCUDA_TWO_RAW
#undef UNCUDA_FORMAT
#undef UNCUDA_NAME
#undef UNCUDA_CONVERSIONS
#undef UNCUDA_OPERATORS
#undef UNCUDA_PAIR_OPERATORS
