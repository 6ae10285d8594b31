// `float4` and its kin, with CUDA's alignments, and their `make_` functions.
#pragma once

#include <uncuda/kernels/engine.h>

#include "host_defines.h"

#define UNCUDA_VECTORS(name, T)                                \
  struct name##1 {                                             \
    T x;                                                       \
  };                                                           \
  struct alignas(2 * sizeof(T)) name##2 {                      \
    T x, y;                                                    \
  };                                                           \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { \
    T x, y, z, w;                                              \
  };                                                           \
  constexpr name##1 make_##name##1(T x) {                      \
    return {x};                                                \
  }                                                            \
  constexpr name##2 make_##name##2(T x, T y) {                 \
    return {x, y};                                             \
  }                                                            \
  constexpr name##3 make_##name##3(T x, T y, T z) {            \
    return {x, y, z};                                          \
  }                                                            \
  constexpr name##4 make_##name##4(T x, T y, T z, T w) {       \
    return {x, y, z, w};                                       \
  }
#define UNCUDA_ALL_VECTORS(name, T) \
  struct name##3 {                  \
    T x, y, z;                      \
  };                                \
  UNCUDA_VECTORS(name, T)

// The engine defines `uint3`.
UNCUDA_VECTORS(uint, unsigned)
UNCUDA_ALL_VECTORS(char, signed char)
UNCUDA_ALL_VECTORS(uchar, unsigned char)
UNCUDA_ALL_VECTORS(short, short)
UNCUDA_ALL_VECTORS(ushort, unsigned short)
UNCUDA_ALL_VECTORS(int, int)
UNCUDA_ALL_VECTORS(long, long)
UNCUDA_ALL_VECTORS(ulong, unsigned long)
UNCUDA_ALL_VECTORS(longlong, long long)
UNCUDA_ALL_VECTORS(ulonglong, unsigned long long)
UNCUDA_ALL_VECTORS(float, float)
UNCUDA_ALL_VECTORS(double, double)

// CUDA 13's names for the wide ones.
#define UNCUDA_ALIGNED(name, T, bytes)                                         \
  struct alignas(bytes) name##4_##bytes##a {                                   \
    T x, y, z, w;                                                              \
  };                                                                           \
  constexpr name##4_##bytes##a make_##name##4_##bytes##a(T x, T y, T z, T w) { \
    return {x, y, z, w};                                                       \
  }
#define UNCUDA_WIDE(name, T) \
  UNCUDA_ALIGNED(name, T, 16) UNCUDA_ALIGNED(name, T, 32)
UNCUDA_WIDE(long, long)
UNCUDA_WIDE(ulong, unsigned long)
UNCUDA_WIDE(longlong, long long)
UNCUDA_WIDE(ulonglong, unsigned long long)
UNCUDA_WIDE(double, double)

#undef UNCUDA_WIDE
#undef UNCUDA_ALIGNED
#undef UNCUDA_ALL_VECTORS
#undef UNCUDA_VECTORS
