// The functions that CUDA shares with glibc, and Apple's C library lacks.
#pragma once

#include <math.h>

// Apple has functions of these names, which are declared in another way.
#define __exp10f uncuda_exp10f
#define __sincosf uncuda_sincosf

inline double exp10(double x) {
  return pow(10.0, x);
}
inline float exp10f(float x) {
  return powf(10, x);
}
inline void sincos(double x, double* sine, double* cosine) {
  *sine = sin(x);
  *cosine = cos(x);
}
inline void sincosf(float x, float* sine, float* cosine) {
  *sine = sinf(x);
  *cosine = cosf(x);
}
inline float j0f(float x) {
  return j0(x);
}
inline float j1f(float x) {
  return j1(x);
}
inline float jnf(int order, float x) {
  return jn(order, x);
}
inline float y0f(float x) {
  return y0(x);
}
inline float y1f(float x) {
  return y1(x);
}
inline float ynf(int order, float x) {
  return yn(order, x);
}
