#include "probe/cublas/numbers.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <cstring>

#include "probe/cublas/calls.h"

namespace uncuda::probe::cublas {
namespace {

// The bits of a small float, without its sign. The magnitude must be in range.
int encode_magnitude(double magnitude, int fraction_bits, int least_exponent) {
  const int exponent = std::max(std::ilogb(magnitude), least_exponent);
  // The leading one, or a carry, adds to the exponent.
  const auto steps = static_cast<int>(
      std::nearbyint(std::ldexp(magnitude, fraction_bits - exponent)));
  return ((exponent - least_exponent) << fraction_bits) + steps;
}

std::uint8_t encode_e4m3(float value) {
  if (std::isnan(value)) {
    return 0x7f;
  }
  return static_cast<std::uint8_t>(
      (std::signbit(value) ? 0x80 : 0) |
      encode_magnitude(std::min(std::fabs(value), 448.0F), 3, -6));
}

// What follows the value stays zero, which is a complex number's imaginary
// part.
Factor factor_of(auto value) {
  Factor factor;
  std::memcpy(factor.bytes.data(), &value, sizeof value);
  return factor;
}

}  // namespace

std::vector<std::uint8_t> to_e4m3(std::span<const float> values) {
  std::vector<std::uint8_t> codes(values.size());
  std::ranges::transform(values, codes.begin(), encode_e4m3);
  return codes;
}

Factor to_factor(const std::string& name, double value, int type) {
  switch (type) {
    case abi::kFloat32:
    case abi::kComplex32:
      return factor_of(static_cast<float>(value));
    case abi::kFloat64:
    case abi::kComplex64:
      return factor_of(value);
    case abi::kInteger32:
      require(
          value == std::trunc(value) && INT_MIN <= value && value <= INT_MAX,
          name + " must be a 32-bit whole number, as scale_type is CUDA_R_32I");
      return factor_of(static_cast<std::int32_t>(value));
    case abi::kFloat16:
      require(
          std::fabs(value) <= 65504,
          name + " must be from -65504 to 65504, as scale_type is CUDA_R_16F");
      return factor_of(
          static_cast<std::uint16_t>(
              (std::signbit(value) ? 0x8000 : 0) |
              encode_magnitude(std::fabs(value), 10, -14)));
    default:
      throw std::invalid_argument(
          "scale_type must be CUDA_R_16F, CUDA_R_32F, CUDA_R_64F, CUDA_R_32I, "
          "CUDA_C_32F or CUDA_C_64F, not " +
          std::to_string(type));
  }
}

}  // namespace uncuda::probe::cublas
