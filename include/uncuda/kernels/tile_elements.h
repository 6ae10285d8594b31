// What Triton's operations mean for one element, as on a GPU. A translated
// kernel includes only this, so it must be quick to read, and its functions
// must vectorise. It compiles as C++17, with -fwrapv.
//
// An integer's type is signed, whatever the operation takes it for. A boolean
// is a U8, and a float of under 32 bits is its bits.
#pragma once

#include <uncuda/cuda/parts/rounding.h>
#include <uncuda/cuda/parts/vector_maths.h>
#include <uncuda/kernels/runtime_state.h>
#include <uncuda/kernels/tiles.h>

namespace uncuda::tiles {

using kernels::copy_bits;
using kernels::to_integer;

// ---- Integers ----

template <typename T>
T as_signed(T x) {
  return x;
}
inline I8 as_signed(U8 x) {
  return -x;
}

inline U8 as_unsigned(U8 x) {
  return x;
}
inline U8 as_unsigned(I8 x) {
  return x;
}
inline U16 as_unsigned(I16 x) {
  return x;
}
inline U32 as_unsigned(I32 x) {
  return x;
}
inline U64 as_unsigned(I64 x) {
  return x;
}

// Elements that are masked out divide by zero freely.
template <typename T>
T quotient(T a, T b) {
  return b == 0 ? -1 : T(-1) < 0 && b == T(-1) ? -a : a / b;
}
template <typename T>
T rest(T a, T b) {
  return b == 0 ? -1 : T(-1) < 0 && b == T(-1) ? 0 : a % b;
}

template <typename T>
T shift_left(T a, T count) {
  return count < 8 * sizeof a ? a << count : 0;
}
template <typename T, typename Count>
T shift_right(T a, Count count) {
  constexpr Count kLast = (8 * sizeof a) - 1;
  return count <= kLast ? a >> count : a >> kLast >> 1;
}

inline U32 high_product(U32 a, U32 b) {
  return U64{a} * b >> 32;
}
inline U64 high_product(U64 a, U64 b) {
  return __extension__ static_cast<unsigned __int128>(a) * b >> 64;
}

template <typename T>
T least(T a, T b) {
  return b < a ? b : a;
}
template <typename T>
T most(T a, T b) {
  return a < b ? b : a;
}

// ---- Floats ----

using F16 = kernels::HalfFormat;
using BF16 = kernels::Bfloat16Format;
template <unsigned kFraction>
struct Saturating : kernels::Fp8Format<kFraction> {
  static U8 encode(F32 x) {
    return kernels::Fp8Format<kFraction>::encode(x, true);
  }
};
using E4M3 = Saturating<3>;
using E5M2 = Saturating<2>;

template <typename Format>
auto narrow(F32 x) {
  return Format::encode(x);
}
template <typename Format>
auto narrow(F64 x) {
  return Format::encode(kernels::to_odd_float(x));
}

inline F32 towards_zero(F64 x) {
  const auto nearest = static_cast<F32>(x);
  const bool is_beyond = x < 0 ? nearest < x : nearest > x;
  return copy_bits<F32>(copy_bits<U32>(nearest) - is_beyond);
}
template <typename Format>
F32 towards_zero(F32 x) {
  return Format::decode(kernels::encode_towards<Format>(x, x < 0));
}

// The microscaling formats: four bits of a number, and a power of two.
inline F32 from_e2m1(U32 bits) {
  return 0x1p14F * F16::decode((bits & 8) << 12 | (bits & 7) << 9);
}
inline F32 from_e8m0(U8 bits) {
  return copy_bits<F32>(
      bits == 0     ? 1U << 22
      : bits == 255 ? ~0U
                    : U32{bits} << 23);
}

// These prefer a number to NaN.
template <typename T>
T least_number(T a, T b) {
  return a != a ? b : least(a, b);
}
template <typename T>
T most_number(T a, T b) {
  return a != a ? b : most(a, b);
}
template <typename T>
T least_or_nan(T a, T b) {
  return b != b ? b : least(a, b);
}
template <typename T>
T most_or_nan(T a, T b) {
  return b != b ? b : most(a, b);
}

// Adding this rounds to a whole number, and leaves it plus 254 in the low bits.
inline constexpr F32 kRounder = 0x1.8p23F + 254;

// Within 2 ulp. The C library's vector forms are slow at minus infinity, which
// masks give. `rounded` is the whole part plus `kRounder`.
inline F32 power_of_two(F32 rounded, F32 fraction) {
  F32 sum = 1.5370715e-4F;
  sum = (sum * fraction) + 1.3399858e-3F;
  sum = (sum * fraction) + 9.6183736e-3F;
  sum = (sum * fraction) + 5.5503290e-2F;
  sum = (sum * fraction) + 0.24022648F;
  sum = (sum * fraction) + 0.69314718F;
  sum = (sum * fraction) + 1;
  // In two steps, since one would not reach the largest and smallest floats.
  const auto both = copy_bits<U32>(rounded);
  const U32 half = both >> 1;
  return sum * copy_bits<F32>(half << 23) * copy_bits<F32>((both - half) << 23);
}

inline F32 within(F32 x, F32 low, F32 high, F32 power) {
  const U32 finite = copy_bits<U32>(power) & -U32{!(x < low)};
  return x > high ? __builtin_inff() : copy_bits<F32>(finite);
}

inline F32 exp2_of(F32 x) {
  const F32 rounded = x + kRounder;
  return within(x, -151, 128, power_of_two(rounded, x - (rounded - kRounder)));
}
inline F32 exp_of(F32 x) {
  constexpr F32 kLog2E = 1.44269504F;
  const F32 rounded = (x * kLog2E) + kRounder;
  const F32 whole = rounded - kRounder;
  // ln 2 in two parts, of which the first has so few bits that this is exact.
  const F32 left = (x - (whole * 0x1.63p-1F)) + (whole * 2.1219444e-4F);
  return within(x, -105, 89, power_of_two(rounded, left * kLog2E));
}

// ---- Atomics ----

template <typename T>
T compare_and_swap(I64 address, T expected, T wanted) {
  __atomic_compare_exchange(
      reinterpret_cast<T*>(address), &expected, &wanted, false,
      __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
  return expected;
}

template <typename T>
T load_atomically(I64 address) {
  T value;
  __atomic_load(reinterpret_cast<T*>(address), &value, __ATOMIC_SEQ_CST);
  return value;
}

// If another thread came between, it gives `old` the new value.
template <typename T>
bool has_replaced(I64 address, T& old, T wanted) {
  return __atomic_compare_exchange(
      reinterpret_cast<T*>(address), &old, &wanted, true, __ATOMIC_SEQ_CST,
      __ATOMIC_SEQ_CST);
}

}  // namespace uncuda::tiles
