// PTX's floating-point instructions, comparisons and conversions. Approximate
// instructions are as exact as the C library.
#pragma once

#include "../../math_functions.h"
#include "integers.h"

namespace uncuda::ptx {

using kernels::Operation;
using kernels::Rounding;

template <Modes kModes>
inline constexpr Rounding kRounding = kModes & is::rz_   ? Rounding::kZero
                                      : kModes & is::rm_ ? Rounding::kDown
                                      : kModes & is::rp_ ? Rounding::kUp
                                                         : Rounding::kNearest;

// ---- Arithmetic ----

// `nearest`, unless the instruction rounds in a direction.
template <Modes kModes, typename Real>
Real rounded(
    Real nearest, Operation operation, Real a, Real b = 0, Real c = 0) {
  if constexpr (kRounding<kModes> == Rounding::kNearest) {
    return nearest;
  } else {
    return kernels::round_towards(kRounding<kModes>, operation, a, b, c);
  }
}
template <Modes kModes, typename Real>
Real add(Real a, Real b) {
  const Real nearest = sizeof(Real) == 4 ? __fadd_rn(a, b) : __dadd_rn(a, b);
  return rounded<kModes>(nearest, Operation::kAdd, a, b);
}
template <Modes kModes, typename Real>
Real sub(Real a, Real b) {
  return add<kModes>(a, -b);
}
template <Modes kModes, typename Real>
Real mul(Real a, Real b) {
  const Real nearest = sizeof(Real) == 4 ? __fmul_rn(a, b) : __dmul_rn(a, b);
  return rounded<kModes>(nearest, Operation::kMultiply, a, b);
}
template <typename T, Modes kModes, typename Real>
Real fused(Real a, Real b, Real c) {
  if constexpr (std::is_class_v<T>) {
    return kernels::to_odd_float(kernels::odd_multiply_add(a, b, c));
  } else {
    return rounded<kModes>(std::fma(a, b, c), Operation::kFused, a, b, c);
  }
}
template <Modes kModes, typename Real>
Real divide(Real a, Real b) {
  return rounded<kModes>(a / b, Operation::kDivide, a, b);
}
template <Modes kModes, typename Real>
Real root(Real a) {
  return rounded<kModes>(std::sqrt(a), Operation::kRoot, a);
}
// +0 is greater than -0.
template <Modes kModes, typename Real>
Real minimum(Real a, Real b) {
  const bool by_nan = kModes & is::NaN_ ? a != a : b != b;
  return a < b || by_nan || (a == b && std::signbit(a)) ? a : b;
}
template <Modes kModes, typename Real>
Real maximum(Real a, Real b) {
  return -minimum<kModes>(-a, -b);
}

// ---- Tests ----

#define UNCUDA_TEST(name, result)                 \
  template <typename T>                           \
  bool is_##name(T a, [[maybe_unused]] T b = 0) { \
    return result;                                \
  }
UNCUDA_TEST(eq, a == b)
UNCUDA_TEST(ne, (a < b) || (a > b))
UNCUDA_TEST(lt, a < b)
UNCUDA_TEST(le, a <= b)
UNCUDA_TEST(gt, a > b)
UNCUDA_TEST(ge, a >= b)
UNCUDA_TEST(lo, a < b)
UNCUDA_TEST(ls, a <= b)
UNCUDA_TEST(hi, a > b)
UNCUDA_TEST(hs, a >= b)
UNCUDA_TEST(equ, !(a < b) && !(a > b))
UNCUDA_TEST(neu, a != b)
UNCUDA_TEST(ltu, !(a >= b))
UNCUDA_TEST(leu, !(a > b))
UNCUDA_TEST(gtu, !(a <= b))
UNCUDA_TEST(geu, !(a < b))
UNCUDA_TEST(num, a == a && b == b)
UNCUDA_TEST(nan, a != a || b != b)
UNCUDA_TEST(finite, std::isfinite(a))
UNCUDA_TEST(infinite, std::isinf(a))
UNCUDA_TEST(number, a == a)
UNCUDA_TEST(notanumber, a != a)
UNCUDA_TEST(normal, std::isnormal(a) || a == 0)
UNCUDA_TEST(subnormal, std::fpclassify(a) == FP_SUBNORMAL)
#undef UNCUDA_TEST

template <typename Result>
auto truth(bool holds) {
  if constexpr (std::is_integral_v<Result>) {
    return holds ? Result(-1) : Result(0);
  } else {
    return holds ? 1.0F : 0.0F;
  }
}

// ---- Conversions ----

// To a format's bits.
template <typename Format, Modes kModes>
auto encoded(float value) {
  if constexpr (std::is_same_v<Format, Tf32>) {
    const U32 bits = copy_bits<U32>(value);
    const U32 half = kModes & is::rna_  ? 0x1000
                     : kModes & is::rn_ ? 0xFFF + (bits >> 13 & 1)
                                        : 0;
    const U32 nearest = (value != value ? ~0U >> 1 : bits + half) & ~0x1FFFU;
    const bool is_over =
        (kModes & is::satfinite_) != 0 && nearest << 1 == 0xFF000000;
    return is_over ? nearest - 0x2000 : nearest;
  } else if constexpr (Format::kBits == 8) {
    return Format::encode(value, /*saturates=*/true);
  } else {
    const U16 bits =
        kRounding<kModes> == Rounding::kNearest
            ? Format::encode(value)
            : kernels::encode_towards<Format>(
                  value,
                  kModes & is::rz_ ? value < 0 : (kModes & is::rp_) != 0);
    const float result = Format::decode(bits);
    return U16(
        kModes & is::satfinite_ && std::isinf(result) ? bits - 1
        : flushed<Format, kModes>(result) == 0        ? bits & 0x8000
                                                      : bits);
  }
}

// What any instruction does with its result.
template <typename Result, Modes kModes, typename Value>
auto finish(Value value) {
  if constexpr ((kModes & is::relu_) != 0) {
    value = value < 0 ? 0 : value;
  }
  if constexpr (std::is_integral_v<Result>) {
    return kModes & is::sat_ ? clamped<Result>(value) : Result(value);
  } else {
    if constexpr ((kModes & is::sat_) != 0) {
      value = value > 0 ? (value < 1 ? value : 1) : 0;
    }
    if constexpr (std::is_class_v<Result>) {
      return encoded<Result, kModes>(value);
    } else {
      return flushed<Result, kModes>(Result(value));
    }
  }
}

// For `finish`, which does the last rounding to a narrow format.
template <typename Result, typename T, Modes kModes, typename Value>
auto convert(Value value) {
  if constexpr (std::is_floating_point_v<Value>) {
    value = kModes & is::rni_   ? std::nearbyint(value)
            : kModes & is::rzi_ ? std::trunc(value)
            : kModes & is::rmi_ ? std::floor(value)
            : kModes & is::rpi_ ? std::ceil(value)
                                : value;
  }
  if constexpr (std::is_integral_v<Result> && std::is_integral_v<Value>) {
    return value;
  } else if constexpr (std::is_integral_v<Result>) {
    return kernels::to_integer<Result>(value);
  } else if constexpr (
      std::is_class_v<Result> && std::is_same_v<Value, float>) {
    return value;
  } else if constexpr (std::is_class_v<Result>) {
    return kernels::to_odd_float(kernels::to_odd_double(value));
  } else {
    return kernels::convert_towards<Result>(kRounding<kModes>, value);
  }
}

// Two results side by side, and `rest` above them.
template <typename Result, Modes kModes, typename Value>
U32 join(Value low, Value high, U64 rest = 0) {
  return at_bit(0, finish<Result, kModes>(low)) |
         at_bit(bits_of<Result>(), finish<Result, kModes>(high)) |
         rest << 2 * bits_of<Result>();
}

}  // namespace uncuda::ptx
