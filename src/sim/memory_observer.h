// How the virtual device tells a report about its memory. The two sides are
// compiled apart, so this is plain data.
#pragma once

#include <cstdint>

namespace uncuda::sim {

struct MemoryEvent {
  std::int32_t device;
  std::uint32_t site;
  // Positive for an allocation, negative for a release.
  std::int64_t change;
  // The size of a request that did not fit, or 0.
  std::int64_t refused;
  std::int64_t allocated;
  std::int64_t reserved;
};

struct MemoryObserver {
  // Identifies the calling source line. Called with no lock held.
  std::uint32_t (*current_site)();
  // Called in order, under the allocator's lock.
  void (*record)(const MemoryEvent* event);
};

}  // namespace uncuda::sim
