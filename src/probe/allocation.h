// Finds out how much device memory a process can really take.
#pragma once

#include "probe/runner.h"

namespace uncuda::probe {

struct AllocationLimits {
  std::int64_t max_mb = 1024;
  std::int64_t step_mb = 128;
  // Always left free.
  std::int64_t floor_mb = 2048;
  double max_free_ratio = 0.9;

  // Throws std::invalid_argument.
  void check() const;
};

// Adds `probe` to the card, and its figures to the card's `memory`.
void probe_allocation(
    Json& card, const AllocationLimits& limits, const Runner& runner);

}  // namespace uncuda::probe
