// Complex numbers as pairs. It compiles as C.
#pragma once

#include <math.h>

#include "host_defines.h"

#ifdef __cplusplus
#include "vector_types.h"
typedef float2 cuFloatComplex;
typedef double2 cuDoubleComplex;
#else
typedef struct __align__(8) {
  float x, y;
} cuFloatComplex;
typedef struct __align__(16) {
  double x, y;
} cuDoubleComplex;
#endif
typedef cuFloatComplex cuComplex;

UNCUDA_BEGIN_BOTH_SIDES

// The quotient's terms are scaled down first, so that no square overflows.
#define UNCUDA_COMPLEX(T, Real, f)                                     \
  static inline T make_##T(Real real, Real imaginary) {                \
    const T made = {real, imaginary};                                  \
    return made;                                                       \
  }                                                                    \
  static inline Real cuCreal##f(T a) {                                 \
    return a.x;                                                        \
  }                                                                    \
  static inline Real cuCimag##f(T a) {                                 \
    return a.y;                                                        \
  }                                                                    \
  static inline Real cuCabs##f(T a) {                                  \
    return __builtin_hypot##f(a.x, a.y);                               \
  }                                                                    \
  static inline T cuConj##f(T a) {                                     \
    return make_##T(a.x, -a.y);                                        \
  }                                                                    \
  static inline T cuCadd##f(T a, T b) {                                \
    return make_##T(a.x + b.x, a.y + b.y);                             \
  }                                                                    \
  static inline T cuCsub##f(T a, T b) {                                \
    return make_##T(a.x - b.x, a.y - b.y);                             \
  }                                                                    \
  static inline T cuCmul##f(T a, T b) {                                \
    return make_##T(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);     \
  }                                                                    \
  static inline T cuCfma##f(T a, T b, T c) {                           \
    return cuCadd##f(cuCmul##f(a, b), c);                              \
  }                                                                    \
  static inline T cuCdiv##f(T a, T b) {                                \
    const Real size = __builtin_fabs##f(b.x) + __builtin_fabs##f(b.y); \
    const T under = make_##T(b.x / size, -b.y / size);                 \
    const T over = cuCmul##f(make_##T(a.x / size, a.y / size), under); \
    const Real norm = under.x * under.x + under.y * under.y;           \
    return make_##T(over.x / norm, over.y / norm);                     \
  }
UNCUDA_COMPLEX(cuFloatComplex, float, f)
UNCUDA_COMPLEX(cuDoubleComplex, double, )
#undef UNCUDA_COMPLEX

static inline cuComplex make_cuComplex(float real, float imaginary) {
  return make_cuFloatComplex(real, imaginary);
}
static inline cuDoubleComplex cuComplexFloatToDouble(cuFloatComplex a) {
  return make_cuDoubleComplex(a.x, a.y);
}
static inline cuFloatComplex cuComplexDoubleToFloat(cuDoubleComplex a) {
  return make_cuFloatComplex((float)a.x, (float)a.y);
}

UNCUDA_END_BOTH_SIDES
