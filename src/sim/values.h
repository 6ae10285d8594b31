// What a run without computing knows of each host storage. A device storage
// counts as the host storage behind it. One that has no entry is known.
#pragma once

#include <c10/core/Storage.h>

#include <atomic>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace uncuda::sim {

inline std::atomic<bool> skips_computing{false};

// A result is trusted no more than the least trusted of its inputs.
enum class Trust : std::uint8_t {
  kKnown,
  // Follows from made-up indices, such as tokens or experts. These are
  // consistent with each other, so they may decide a shape.
  kChosen,
  kUnknown,
};

struct Values {
  Trust trust = Trust::kKnown;
  // Otherwise the memory is never touched, and every element is `assumed`.
  bool in_memory = true;
  // If unset, 1 for floating point and 0 for the rest. Of chosen values, it is
  // the share that are 1, evenly spaced among zeros.
  std::optional<double> assumed{};
  // Known, and made from integers or NumPy's memory. So it is a mask or a label
  // rather than a weight, and worth computing at a larger size.
  bool is_data = false;
};

Values values_of(const c10::Storage& host);
void set_values(const c10::Storage& host, const Values& values);

// The storages with an entry that hold any of these addresses.
std::vector<c10::Storage> storages_holding(
    std::span<const std::uintptr_t> addresses);

void clear_values();

}  // namespace uncuda::sim
