// How the virtual device tells a report about its memory. The two sides are
// compiled apart, so this is plain data.
#pragma once

#include <cstdint>

namespace uncuda::sim {

// Tells the live blocks of all devices apart. 0 is none.
using BlockId = std::uintptr_t;

enum class Role : std::uint8_t {
  kOther,
  kWeights,
  kGradients,
  kOptimizerState,
  kActivations,
  kWorkspace,
};

// Where a request comes from, and what that suggests it is for.
struct Origin {
  std::uint32_t site = 0;
  Role role = Role::kOther;
};

struct MemoryEvent {
  std::int32_t device = 0;
  BlockId block = 0;
  // Positive for an allocation, negative for a release.
  std::int64_t change = 0;
  // The size of a request that did not fit, or 0.
  std::int64_t refused = 0;
  std::int64_t allocated = 0;
  std::int64_t reserved = 0;
  // Of an allocation.
  Origin origin{};
  // It happens in a backward pass, or to a result that autograd follows.
  bool is_autograds = false;
};

// `record` is called in order, under the allocator's lock, and the others with
// no lock held.
struct MemoryObserver {
  Origin (*current_origin)();
  void (*record)(const MemoryEvent* event);
  void (*relabel)(BlockId block, Role role);
  // The backward pass hands the block to a leaf of its graph.
  void (*reaches_leaf)(BlockId block);
};

}  // namespace uncuda::sim
