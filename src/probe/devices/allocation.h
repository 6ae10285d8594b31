// The allocation probe, for each API that can allocate.
#pragma once

#include "probe/devices/probing.h"

namespace uncuda::probe::devices {

struct AllocationPlan {
  int device;
  int step_mb;
  int steps;
};

// Holds every step until the last is allocated, or `allocate` throws.
template <typename Pointer>
void allocate_in_steps(const AllocationPlan& plan, auto allocate, auto free) {
  result()["allocated_mb"].set(0);
  std::vector<Pointer> held;
  const Finally release([&] {
    for (const Pointer block : held) {
      free(block);
    }
  });
  for (std::int64_t step = 1; step <= plan.steps; ++step) {
    Pointer block{};
    allocate(&block, plan.step_mb * kMib);
    held.push_back(block);
    result()["allocated_mb"].set(step * plan.step_mb);
  }
}

// Throws if the library is not found.
inline Api open_to_allocate(const Names& candidates) {
  if (auto api = Api::open_quietly(candidates)) {
    return *api;
  }
  throw std::runtime_error(candidates.front() + " does not load");
}

void allocate_with_cuda(const AllocationPlan& plan);
void allocate_with_hip(const AllocationPlan& plan);
void allocate_with_ascendcl(const AllocationPlan& plan);

}  // namespace uncuda::probe::devices
