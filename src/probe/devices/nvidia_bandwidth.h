#pragma once

#include <cmath>
#include <cstdint>

namespace uncuda::probe::devices {

// The most that the memory can carry, at two transfers a tick, to one decimal.
inline double bandwidth_gb_s(std::int64_t clock_khz, std::int64_t bus_bits) {
  const double bytes_per_s = static_cast<double>(clock_khz) * 1e3 * 2 *
                             static_cast<double>(bus_bits) / 8;
  return std::round(bytes_per_s / 1e8) / 10;
}

}  // namespace uncuda::probe::devices
