// The host's numbers, in the formats that cuBLASLt reads.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace uncuda::probe::cublas {

// Rounds to nearest even, and saturates at 448.
std::vector<std::uint8_t> to_e4m3(std::span<const float> values);

// alpha or beta, with room for a complex double.
struct alignas(16) Factor {
  std::array<std::byte, 16> bytes{};
};

// Throws std::invalid_argument if `type` is not one for alpha and beta, or
// cannot hold the value.
Factor to_factor(const std::string& name, double value, int type);

}  // namespace uncuda::probe::cublas
