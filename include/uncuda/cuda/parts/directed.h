// Conversions to a float or double that round in a direction.
#pragma once

#include <uncuda/kernels/instructions.h>

#include <type_traits>

#include "rounding.h"

namespace uncuda::kernels {

// A 64-bit integer as two doubles, whose sum it is exactly.
template <typename Integer>
double high_part(Integer value) {
  return static_cast<double>(value >> 32) * 0x1p32;
}
template <typename Integer>
double low_part(Integer value) {
  return static_cast<std::uint32_t>(value);
}

template <typename From>
double to_odd_double(From value) {
  if constexpr (std::is_integral_v<From> && sizeof(From) == 8) {
    return odd_multiply_add(1, high_part(value), low_part(value));
  } else {
    return value;
  }
}

template <typename Real, typename From>
Real convert_towards(Rounding rounding, From value) {
  if (rounding == Rounding::kNearest || value == 0) {
    return value;
  }
  if constexpr (sizeof(Real) == 4) {
    return narrow_towards(rounding, to_odd_double(value));
  } else if constexpr (std::is_integral_v<From> && sizeof(From) == 8) {
    return round_towards(
        rounding, Operation::kAdd, high_part(value), low_part(value));
  } else {
    return value;
  }
}

}  // namespace uncuda::kernels
