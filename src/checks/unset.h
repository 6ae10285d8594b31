// Values that were never written. New memory is filled with a pattern, which
// copies carry along and any write removes, whoever makes it.
#pragma once

#include "checks/findings.h"
#include "checks/regions.h"

namespace uncuda::checks {

// Its repeats are a NaN in every float of 16 bits or more.
inline constexpr std::uint16_t kUnsetHalf = 0x7FF5;
inline constexpr std::uint32_t kUnsetWord = 0x7FF57FF5;
// Larger blocks are often only reserved, and filling them would use the host's
// memory.
inline constexpr std::size_t kMostUnsetBytes = std::size_t{256} << 20;

// Of the aligned words that have any of these bytes.
inline bool has_unset_word(std::uintptr_t begin, std::uintptr_t end) {
  const auto* word =
      static_cast<const std::uint32_t*>(memory_at(begin / 4 * 4));
  unsigned found = *word == kUnsetWord ? 1 : 0;
  const std::size_t count = ((end + 3) / 4) - (begin / 4);
  for (std::size_t at = 0; count > 1 && at < count; ++at) {
    found |= word[at] == kUnsetWord ? 1 : 0;
  }
  return found != 0;
}

void fill_unset(void* start, std::size_t bytes);

struct UnsetCount {
  std::size_t unset = 0;
  std::size_t all = 0;
};
// In pieces that are long enough not to be a true value by chance.
UnsetCount count_unset(const Elements& elements);

Finding unset_finding(
    std::string reading, const char* made_at, std::string identity);

}  // namespace uncuda::checks
