// Memory against something that only goes forward, in a fixed size.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace uncuda::report {

struct Level {
  std::int64_t allocated;
  std::int64_t reserved;

  void raise_to(Level other) {
    allocated = std::max(allocated, other.allocated);
    reserved = std::max(reserved, other.reserved);
  }
};

// The highest level within each of equal intervals. Those start one tick long,
// and double whenever the table is full. All zeros is the empty state.
template <std::size_t kSlots>
struct Timeline {
  int doublings;
  std::size_t used;
  Level now;
  std::array<Level, kSlots> highest;

  // The level stays until the next one.
  void add(Level level, std::int64_t tick) {
    const auto slot = [&] {
      return static_cast<std::size_t>(tick >> doublings);
    };
    for (; slot() >= highest.size(); ++doublings) {
      for (std::size_t from = 0; from < used; ++from) {
        if (from % 2 == 0) {
          highest[from / 2] = highest[from];
        }
        highest[from / 2].raise_to(highest[from]);
      }
      if (used % 2 == 1) {
        highest[used / 2].raise_to(now);
      }
      used = (used + 1) / 2;
    }
    for (; used <= slot(); ++used) {
      highest[used] = now;
    }
    highest[used - 1].raise_to(level);
    now = level;
  }
};

}  // namespace uncuda::report
