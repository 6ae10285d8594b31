// The memory of the modelled cards: what is charged to each, and what fits.
#pragma once

#include <c10/core/Device.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "sim/allocator_model.h"
#include "sim/memory_observer.h"
#include "sim/snapshot.h"

namespace uncuda::sim {

struct WorkspaceSpec {
  std::size_t blas = 0;
  // cuBLASLt's own, or 0 where it shares the above.
  std::size_t blas_lt = 0;
  bool is_kept = true;
};

struct CardSpec {
  std::size_t capacity = 0;
  // How many threads can be resident at once.
  std::int64_t threads = 0;
  bool overdraws = false;
  AllocatorConfig allocator;
};

// Why a block's data is to lie in its segment, as it does on a card. Mostly it
// stays where the CPU's kernel left it, which saves a copy.
enum class Placing {
  // If its pool has an allocator, or a strict program records the history.
  kAsMade,
  // If a strict program's pool is private, and has no allocator.
  kForGraph,
};
// Set once `Placing::kAsMade` may apply.
inline std::atomic<bool> places_new_blocks{false};

// Holds memory on a card for its lifetime.
class Charge {
 public:
  Charge() = default;
  // Raises torch.OutOfMemoryError if it does not fit.
  Charge(c10::DeviceIndex device, std::size_t bytes);
  Charge(Charge&& other) noexcept;
  Charge& operator=(Charge&& other) noexcept;
  ~Charge();

  // Tells torch's profiler, which matches `data` with the tensors that it sees.
  void announce(void* data);

  // Where torch's allocator would have put it, or 0.
  std::uint64_t address() const {
    return block_ != nullptr ? block_->address : 0;
  }

  // The block's place in its segment's memory, or null if it needs none.
  std::shared_ptr<char> place(Placing reason) const;

  BlockId id() const {
    return reinterpret_cast<BlockId>(block_);
  }

 private:
  void tell_profiler(std::int64_t change) const;

  void* announced_ = nullptr;
  AllocatorModel::Block* block_ = nullptr;
  c10::DeviceIndex device_ = 0;
};

void configure_cards(const CardSpec& spec);
std::size_t card_capacity();
// Takes memory past torch's allocator, as cudaMalloc does, or gives it back if
// `change` is negative. False if it does not fit.
bool charge_outside(c10::DeviceIndex device, BlockId id, std::int64_t change);
// What the allocator has reserved, and what is charged outside it.
std::size_t card_use(c10::DeviceIndex device);
bool can_ever_fit(std::size_t bytes);
std::int64_t card_threads();
void set_memory_fraction(c10::DeviceIndex device, double fraction);
void set_memory_observer(const MemoryObserver* observer);
const MemoryObserver* memory_observer();
// Takes the syntax of PYTORCH_ALLOC_CONF.
void update_allocators(std::string_view settings);
AllocatorConfig allocator_config();

// Called just before torch.OutOfMemoryError is raised, with no lock held.
using RefusalObserver = void (*)(
    std::int64_t device, std::int64_t bytes, std::int64_t limit,
    std::int64_t free);
void set_refusal_observer(RefusalObserver observer);

void record_history(const HistorySettings& settings, bool clear);
std::vector<DeviceSnapshot> take_snapshot(bool with_traces);

// Adds `change` to a private pool's users, and returns their number.
int count_pool_users(c10::DeviceIndex device, PoolId pool, int change);
void set_pool_options(
    c10::DeviceIndex device, PoolId pool, bool lends, bool splits);
void set_pool_allocator(
    c10::DeviceIndex device, PoolId pool,
    AllocatorModel::PoolAllocator allocator);

// Whose requests go to a pool. The latest diversion that applies wins.
enum class Diverted { kEveryone, kThisThread, kThisStream };
void divert_to_pool(c10::DeviceIndex device, PoolId pool, Diverted who);
void end_diversion(c10::DeviceIndex device, PoolId pool);

// Charges the workspaces that a matrix product takes on a real card.
void use_blas(c10::DeviceIndex device, bool with_bias);
// Those that are held already keep their size.
void configure_workspaces(const WorkspaceSpec& spec);
void release_workspaces();

MemoryStats memory_stats(c10::DeviceIndex device);
void reset_peaks(c10::DeviceIndex device);
// Since the last call: the most that any device held allocated, and reserved,
// and the sum of all allocations.
std::array<std::int64_t, 3> take_recent_use();
void reset_totals(c10::DeviceIndex device);
void empty_cache(PoolId only = {});

}  // namespace uncuda::sim
