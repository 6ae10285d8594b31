// Conversions with CUDA's rounding. Those to nearest have no branches, so that
// loops over them vectorise. <cmath> is left out, since it is slow to read.
#pragma once

#include <cstdint>
#include <limits>

#include "bits.h"

namespace uncuda::kernels {

// Saturates. NaN gives 0 from a float to 32 bits or less, else the top bit.
template <typename Integer, typename Real>
Integer to_integer(Real whole) {
  using Limits = std::numeric_limits<Integer>;
  if (whole != whole) {
    return sizeof(Integer) < 8 && sizeof(Real) < 8
               ? 0
               : static_cast<Integer>(1ULL << (8 * sizeof(Integer) - 1));
  }
  return whole <= static_cast<Real>(Limits::min()) ? Limits::min()
         : whole >= static_cast<Real>(Limits::max())
             ? Limits::max()
             : static_cast<Integer>(whole);
}

// If `error` is not zero, the one of the two numbers around `nearest + error`
// whose last bit is set. Rounding that again gives what rounding once would.
template <typename Bits, typename Real>
Real make_odd(Real nearest, double error) {
  const auto bits = copy_bits<Bits>(nearest);
  const Bits inexact = error < 0 || error > 0;
  const Bits too_far =
      inexact & ((error < 0) != (__builtin_signbit(nearest) != 0));
  return copy_bits<Real>((bits - too_far) | inexact);
}

inline float to_odd_float(double value) {
  const auto nearest = static_cast<float>(value);
  return make_odd<std::uint32_t>(nearest, value - nearest);
}

// For factors whose product a double holds exactly.
inline double odd_multiply_add(double a, double b, double c) {
  const double product = a * b;
  const double sum = product + c;
  const double part = sum - product;
  return make_odd<std::uint64_t>(sum, (product - (sum - part)) + (c - part));
}

struct HalfFormat {
  static constexpr unsigned kBits = 16;

  static float decode(std::uint32_t bits) {
    const std::uint32_t size = bits & 0x7FFF;
    const std::uint32_t normal = (size << 13) + (112U << 23);
    const auto tiny = copy_bits<std::uint32_t>(
        copy_bits<float>(normal + (1U << 23)) - 0x1p-14F);
    const std::uint32_t wide = size < 0x0400    ? tiny
                               : size >= 0x7C00 ? normal + (112U << 23)
                                                : normal;
    return copy_bits<float>(wide | ((bits & 0x8000) << 16));
  }

  static unsigned short encode(float value) {
    const auto bits = copy_bits<std::uint32_t>(value);
    const std::uint32_t size = bits & 0x7FFFFFFF;
    // Floats near 0.5 lie as far apart as the subnormal halves.
    const std::uint32_t tiny =
        copy_bits<std::uint32_t>(copy_bits<float>(size) + 0.5F) - 0x3F000000;
    const std::uint32_t normal =
        (size - (112U << 23) + 0xFFF + (size >> 13 & 1)) >> 13;
    const std::uint32_t narrow = size < 113U << 23    ? tiny
                                 : size >= 143U << 23 ? 0x7C00
                                                      : normal;
    return size > 0x7F800000 ? 0x7FFF : narrow | (bits >> 16 & 0x8000);
  }
};

struct Bfloat16Format {
  static constexpr unsigned kBits = 16;

  static float decode(std::uint32_t bits) {
    return copy_bits<float>(bits << 16);
  }

  static unsigned short encode(float value) {
    const auto bits = copy_bits<std::uint32_t>(value);
    return value != value ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
  }
};

// E4M3 or E5M2, by the bits of its fraction.
template <unsigned kFraction>
struct Fp8Format {
  static constexpr unsigned kBits = 8;

  static float decode(std::uint32_t bits) {
    if constexpr (kFraction == 2) {
      return HalfFormat::decode(bits << 8);
    }
    // As a half with the same exponent field, it is 256 times too small.
    const std::uint32_t size = bits & 0x7F;
    return 256 * HalfFormat::decode(
                     size == 0x7F ? 0x7FFF : (bits & 0x80) << 8 | size << 7);
  }

  static unsigned char encode(float value, bool saturates) {
    constexpr std::uint32_t kDropped = 23 - kFraction;
    constexpr std::uint32_t kOffset = (kFraction == 3 ? 120U : 112U) << 23;
    // Floats near this one lie as far apart as the subnormal numbers.
    constexpr std::uint32_t kCoarse = kOffset + ((kDropped + 1) << 23);
    // One more than the largest is NaN in E4M3, and infinity in E5M2.
    const std::uint32_t most = (kFraction == 3 ? 0x7E : 0x7B) + !saturates;
    const auto bits = copy_bits<std::uint32_t>(value);
    const std::uint32_t size = bits & 0x7FFFFFFF;
    const std::uint32_t tiny =
        copy_bits<std::uint32_t>(
            copy_bits<float>(size) + copy_bits<float>(kCoarse)) -
        kCoarse;
    const std::uint32_t normal = (size - kOffset + (1U << (kDropped - 1)) - 1 +
                                  (size >> kDropped & 1)) >>
                                 kDropped;
    const std::uint32_t narrow = size < kOffset + (1U << 23) ? tiny
                                 : normal < most             ? normal
                                                             : most;
    const std::uint32_t nan = saturates ? 0x7F : 0x7C + kFraction;
    return size > 0x7F800000 ? nan : narrow | (bits >> 24 & 0x80);
  }
};

// Rounds down or up, rather than to nearest.
template <typename Format>
unsigned short encode_towards(float value, bool up) {
  const unsigned short bits = Format::encode(value);
  const float nearest = Format::decode(bits);
  if (up ? nearest < value : nearest > value) {
    return up == (__builtin_signbit(value) != 0) ? bits - 1 : bits + 1;
  }
  return bits;
}

}  // namespace uncuda::kernels
