// Intrinsics for integers, conversions and memory. None makes a thread wait.
#pragma once

#include <uncuda/kernels/engine.h>

#include <ctime>
#include <type_traits>

#include "device_types.h"
#include "parts/directed.h"
#include "vector_types.h"

// ---- Integers ----

inline int __popc(unsigned x) {
  return __builtin_popcount(x);
}
inline int __popcll(unsigned long long x) {
  return __builtin_popcountll(x);
}
inline int __clz(int x) {
  return x == 0 ? 32 : __builtin_clz(x);
}
inline int __clzll(long long x) {
  return x == 0 ? 64 : __builtin_clzll(x);
}
inline int __ffs(int x) {
  return __builtin_ffs(x);
}
inline int __ffsll(long long x) {
  return __builtin_ffsll(x);
}
inline unsigned __brev(unsigned x) {
  x = (x >> 1 & 0x55555555) | (x & 0x55555555) << 1;
  x = (x >> 2 & 0x33333333) | (x & 0x33333333) << 2;
  return __builtin_bswap32((x >> 4 & 0x0F0F0F0F) | (x & 0x0F0F0F0F) << 4);
}
inline unsigned long long __brevll(unsigned long long x) {
  return 1ULL * __brev(x) << 32 | __brev(x >> 32);
}
inline int __mulhi(int a, int b) {
  return 1LL * a * b >> 32;
}
inline unsigned __umulhi(unsigned a, unsigned b) {
  return 1ULL * a * b >> 32;
}
inline long long __mul64hi(long long a, long long b) {
  return __int128_t{a} * b >> 64;
}
inline unsigned long long __umul64hi(
    unsigned long long a, unsigned long long b) {
  return __uint128_t{a} * b >> 64;
}
inline int __mul24(int a, int b) {
  return 1LL * (static_cast<int>(a * 256U) >> 8) *
         (static_cast<int>(b * 256U) >> 8);
}
inline unsigned __umul24(unsigned a, unsigned b) {
  return (a & 0xFFFFFF) * (b & 0xFFFFFF);
}
inline int __hadd(int a, int b) {
  return (0LL + a + b) >> 1;
}
inline int __rhadd(int a, int b) {
  return (1LL + a + b) >> 1;
}
inline unsigned __uhadd(unsigned a, unsigned b) {
  return (0ULL + a + b) >> 1;
}
inline unsigned __urhadd(unsigned a, unsigned b) {
  return (1ULL + a + b) >> 1;
}
inline unsigned __sad(int a, int b, unsigned sum) {
  return a > b ? sum + a - b : sum + b - a;
}
inline unsigned __usad(unsigned a, unsigned b, unsigned sum) {
  return a > b ? sum + a - b : sum + b - a;
}
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  const unsigned long long bytes = 1ULL * high << 32 | low;
  unsigned chosen = 0;
  for (int at = 0; at < 4; ++at) {
    chosen |= (bytes >> (8 * (selector >> (4 * at) & 7)) & 0xFF) << (8 * at);
  }
  return chosen;
}
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return (1ULL * high << 32 | low) << (shift & 31) >> 32;
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return (1ULL * high << 32 | low) >> (shift & 31);
}
inline unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift) {
  return shift < 32 ? __funnelshift_l(low, high, shift) : low;
}
inline unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned shift) {
  return shift < 32 ? __funnelshift_r(low, high, shift) : high;
}
// The place of the set bit that is `offset` such bits from `base`.
inline unsigned __fns(unsigned mask, unsigned base, int offset) {
  const int step = offset < 0 ? -1 : 1;
  if (offset == 0) {
    return mask >> base & 1 ? base : ~0U;
  }
  for (; base < 32; base += step) {
    if ((mask >> base & 1) != 0 && (offset -= step) == 0) {
      return base;
    }
  }
  return ~0U;
}
inline unsigned short __nv_bswap16(unsigned short x) {
  return __builtin_bswap16(x);
}
inline unsigned __nv_bswap32(unsigned x) {
  return __builtin_bswap32(x);
}
inline unsigned long long __nv_bswap64(unsigned long long x) {
  return __builtin_bswap64(x);
}
inline int __dp4a(char4 a, char4 b, int sum) {
  return 0U + sum + (a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w);
}
inline unsigned __dp4a(uchar4 a, uchar4 b, unsigned sum) {
  return sum + (a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w);
}
inline int __dp4a(int a, int b, int sum) {
  using uncuda::kernels::copy_bits;
  return __dp4a(copy_bits<char4>(a), copy_bits<char4>(b), sum);
}
inline unsigned __dp4a(unsigned a, unsigned b, unsigned sum) {
  using uncuda::kernels::copy_bits;
  return __dp4a(copy_bits<uchar4>(a), copy_bits<uchar4>(b), sum);
}

// ---- Conversions ----

#define UNCUDA_REINTERPRET(name, Integer, Real)    \
  inline Integer __##Real##_as_##name(Real x) {    \
    return uncuda::kernels::copy_bits<Integer>(x); \
  }                                                \
  inline Real __##name##_as_##Real(Integer x) {    \
    return uncuda::kernels::copy_bits<Real>(x);    \
  }
UNCUDA_REINTERPRET(int, int, float)
UNCUDA_REINTERPRET(uint, unsigned, float)
UNCUDA_REINTERPRET(longlong, long long, double)
#undef UNCUDA_REINTERPRET

#define UNCUDA_ROUND(function, Integer, Real, round)            \
  inline Integer function(Real x) {                             \
    return uncuda::kernels::to_integer<Integer>(std::round(x)); \
  }
#define UNCUDA_TOWARDS(function, Real, From, rounding)   \
  inline Real function(From x) {                         \
    using namespace uncuda::kernels;                     \
    return convert_towards<Real>(Rounding::rounding, x); \
  }
#define UNCUDA_NARROW(name, From, Real)                        \
  UNCUDA_TOWARDS(__##name##2##Real##_rn, Real, From, kNearest) \
  UNCUDA_TOWARDS(__##name##2##Real##_rz, Real, From, kZero)    \
  UNCUDA_TOWARDS(__##name##2##Real##_rd, Real, From, kDown)    \
  UNCUDA_TOWARDS(__##name##2##Real##_ru, Real, From, kUp)
#define UNCUDA_CONVERT(name, Integer, Real)                      \
  UNCUDA_ROUND(__##Real##2##name##_rn, Integer, Real, nearbyint) \
  UNCUDA_ROUND(__##Real##2##name##_rz, Integer, Real, trunc)     \
  UNCUDA_ROUND(__##Real##2##name##_rd, Integer, Real, floor)     \
  UNCUDA_ROUND(__##Real##2##name##_ru, Integer, Real, ceil)      \
  UNCUDA_NARROW(name, Integer, Real)
UNCUDA_CONVERT(int, int, float)
UNCUDA_CONVERT(uint, unsigned, float)
UNCUDA_CONVERT(ll, long long, float)
UNCUDA_CONVERT(ull, unsigned long long, float)
UNCUDA_CONVERT(int, int, double)
UNCUDA_CONVERT(uint, unsigned, double)
UNCUDA_CONVERT(ll, long long, double)
UNCUDA_CONVERT(ull, unsigned long long, double)
UNCUDA_NARROW(double, double, float)
#undef UNCUDA_CONVERT
#undef UNCUDA_NARROW
#undef UNCUDA_TOWARDS
#undef UNCUDA_ROUND

inline int __double2hiint(double x) {
  return __double_as_longlong(x) >> 32;
}
inline int __double2loint(double x) {
  return __double_as_longlong(x);
}
inline double __hiloint2double(int high, int low) {
  return uncuda::kernels::copy_bits<double>(int2{low, high});
}

// ---- Memory ----

#define UNCUDA_LOAD(name) \
  template <typename T>   \
  T name(const T* from) { \
    return *from;         \
  }
#define UNCUDA_STORE(name)                      \
  template <typename T>                         \
  void name(T* to, std::remove_cv_t<T> value) { \
    *to = value;                                \
  }
UNCUDA_LOAD(__ldg)
UNCUDA_LOAD(__ldca)
UNCUDA_LOAD(__ldcg)
UNCUDA_LOAD(__ldcs)
UNCUDA_LOAD(__ldlu)
UNCUDA_STORE(__stwb)
UNCUDA_STORE(__stcg)
UNCUDA_STORE(__stcs)
UNCUDA_STORE(__stwt)
#undef UNCUDA_STORE
#undef UNCUDA_LOAD

// Reads again each time, as a loop that waits for another block needs.
template <typename T>
T __ldcv(const T* from) {
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  return *from;
}

inline void __threadfence_block() {
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
}
inline void __threadfence() {
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
}
inline void __threadfence_system() {
  __threadfence();
}

// ---- Time and faults ----

// Nanoseconds, which are the cycles of the 1 GHz that the device reports.
inline long long clock64() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

#ifdef __CUDA__
UNCUDA_END_BOTH_SIDES
static __device__ inline long clock() noexcept {
  return clock64();
}
UNCUDA_BEGIN_BOTH_SIDES
#else
// The translator puts it in place of `clock` in device code.
inline long uncuda_clock() {
  return uncuda::kernels::is_in_kernel() ? clock64() : clock();
}
#endif

inline void __nanosleep(unsigned nanoseconds) {
  const long long end =
      clock64() + (nanoseconds < 1000000 ? nanoseconds : 1000000);
  while (clock64() < end) {
  }
}

[[noreturn]] inline void __trap() {
  uncuda::kernels::fault("it called __trap()");
}
[[noreturn]] inline void __brkpt() {
  uncuda::kernels::fault("it called __brkpt()");
}
inline void __prof_trigger(int) {}
