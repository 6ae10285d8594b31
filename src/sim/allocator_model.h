// The bookkeeping of PyTorch's CUDA caching allocator, with no memory behind
// it. Not thread-safe.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <limits>
#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "sim/allocator_config.h"
#include "sim/memory_history.h"
#include "sim/memory_stats.h"

namespace uncuda::sim {

class AllocatorModel {
  struct Pool;

 public:
  // A range of a segment. Neighbours are linked in address order.
  struct Block {
    std::uint64_t address = 0;
    std::size_t size = 0;
    std::size_t requested = 0;
    Pool* pool = nullptr;
    Block* previous = nullptr;
    Block* next = nullptr;
    // Only an expandable segment has unmapped ranges.
    enum class State { kFree, kUsed, kUnmapped } state = State::kFree;
    bool expandable = false;
    // Of a segment's first block: see `follow_segment`.
    bool is_followed = false;
  };

  // The two functions of torch's CUDAPluggableAllocator, or nulls.
  struct PoolAllocator {
    void* (*allocate)(std::size_t size, int device, void* stream) = nullptr;
    void (*free)(void* start, std::size_t size, int device, void* stream) =
        nullptr;
  };

  struct Extent {
    std::uint64_t address;
    std::size_t size;
    std::int64_t stream;
    PoolAllocator allocator;
  };

  // Reserved memory at consecutive addresses, as a snapshot shows it.
  struct Segment {
    struct Part {
      std::uint64_t address;
      std::size_t size;
      // 0 if it is free.
      std::size_t requested;
      CallStack stack;
    };
    std::int64_t stream;
    PoolId pool;
    bool small;
    bool expandable;
    CallStack stack;
    std::vector<Part> parts{};
  };

  // Its memory serves no other pool, and stays reserved while it has users.
  struct PrivatePool {
    int users = 0;
    // It does serve the default pool once the card is full.
    bool lends = false;
    bool splits = true;
    PoolAllocator allocator{};
  };

  // Applies to later requests; what is reserved stays.
  void configure(std::size_t limit, const AllocatorConfig& config);
  // What does not fit even once the cache is released is then met all the same.
  void allow_overdraft(bool allowed) {
    overdraws_ = allowed;
  }
  std::size_t limit() const {
    return limit_;
  }

  // What the card holds for others than this allocator, such as cudaMalloc.
  void set_outside(std::size_t bytes, std::size_t capacity) {
    outside_ = bytes;
    capacity_ = capacity;
  }
  std::size_t outside() const {
    return outside_;
  }

  // Null if it does not fit under the limit. `requested` must be positive.
  Block* allocate(std::size_t requested, std::int64_t stream, PoolId id = {});
  void free(Block* block);
  // The segment that a request takes if the cache cannot serve it. This is the
  // size that torch names when it runs out of memory.
  std::size_t reservation_for(std::size_t requested) const;
  // Of every pool that has no users, or of just one of those.
  void empty_cache(PoolId only = {});

  PrivatePool& private_pool(PoolId id) {
    return private_pools_[id];
  }

  static PoolId pool_of(const Block& block) {
    return block.pool->id;
  }
  // The segment of a block that is not expandable. Once it is released, its
  // address is among those that `take_released` gives.
  static Extent follow_segment(Block& block);
  std::vector<std::uint64_t> take_released() {
    return std::exchange(released_, {});
  }

  // In order of address.
  std::vector<Segment> segments() const;
  MemoryHistory& history() {
    return history_;
  }

  void reset_peaks();
  void reset_totals();

  const MemoryStats& stats() const {
    return stats_;
  }

 private:
  using State = Block::State;

  struct BySize {
    bool operator()(const Block* a, const Block* b) const {
      return std::pair(a->size, a->address) < std::pair(b->size, b->address);
    }
  };

  struct Pool {
    bool small;
    std::int64_t stream;
    PoolId id;
    const PrivatePool* owner;
    // Sorted by size. There are few enough for that to beat a tree.
    std::vector<Block*> free_blocks{};
    // The unmapped end of the pool's expandable segment, if it has one.
    Block* expandable_tail = nullptr;
  };

  Pool& pool_for(std::int64_t stream, bool small, PoolId id);
  Block* obtain(Pool& pool, std::size_t size);
  Block* borrow(const Pool& pool, std::size_t size);
  Block* best_fit(Pool& pool, std::size_t size) const;
  Block* reserve(Pool& pool, std::size_t size);
  Block* expand(Pool& pool, std::size_t size);
  void unmap_whole_pages(Block* block);
  bool should_split(const Block& block, std::size_t size) const;
  std::size_t page_size(bool small) const;
  std::size_t segment_size_for(std::size_t size) const;
  bool has_room_for(std::size_t size) const;

  Block* make_block(const Block& value);
  Block* new_segment(Pool& pool, std::size_t size, State state);
  Block* split(Block* block, std::size_t size);
  Block* merge_with_neighbours(Block* block);
  void add_free(Block* block);
  void remove_free(Block* block);
  void retire(Block* block);
  void note(
      Action action, const Pool& pool, std::uint64_t address, std::size_t size);

  std::size_t limit_ = std::numeric_limits<std::size_t>::max();
  std::size_t capacity_ = limit_;
  std::size_t outside_ = 0;
  bool overdraws_ = false;
  bool is_overdrawing_ = false;
  AllocatorConfig config_;
  MemoryStats stats_;
  MemoryHistory history_;
  // Not 0, which a reader of snapshots would take for no address.
  std::uint64_t next_address_ = std::uint64_t{1} << 40;
  std::map<std::tuple<std::int64_t, bool, PoolId>, Pool> pools_;
  // The default pool has an entry too, with no users.
  std::map<PoolId, PrivatePool> private_pools_;
  std::deque<Block> blocks_;
  std::vector<Block*> spare_blocks_;
  std::vector<std::uint64_t> released_;
};

}  // namespace uncuda::sim
