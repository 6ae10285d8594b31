// The bookkeeping of PyTorch's CUDA caching allocator, with no memory behind
// it. Not thread-safe.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <limits>
#include <map>
#include <utility>
#include <vector>

#include "sim/allocator_config.h"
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
  };

  // Applies to later requests; what is reserved stays.
  void configure(std::size_t limit, const AllocatorConfig& config);

  // Null if it does not fit under the limit. `requested` must be positive.
  Block* allocate(std::size_t requested, std::int64_t stream);
  void free(Block* block);
  void empty_cache();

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
    // Sorted by size. There are few enough for that to beat a tree.
    std::vector<Block*> free_blocks{};
    // The unmapped end of the pool's expandable segment, if it has one.
    Block* expandable_tail = nullptr;
  };

  Block* best_fit(Pool& pool, std::size_t size) const;
  Block* reserve(Pool& pool, std::size_t size);
  Block* expand(Pool& pool, std::size_t size);
  void unmap_whole_pages(Block* block);
  bool should_split(const Block& block, std::size_t size) const;
  std::size_t page_size(const Pool& pool) const;
  bool has_room_for(std::size_t size) const;

  Block* make_block(const Block& value);
  Block* new_segment(Pool& pool, std::size_t size, State state);
  Block* split(Block* block, std::size_t size);
  Block* merge_with_neighbours(Block* block);
  void add_free(Block* block);
  void remove_free(Block* block);

  std::size_t limit_ = std::numeric_limits<std::size_t>::max();
  AllocatorConfig config_;
  MemoryStats stats_;
  std::uint64_t next_address_ = 0;
  std::map<std::pair<std::int64_t, bool>, Pool> pools_;
  std::deque<Block> blocks_;
  std::vector<Block*> spare_blocks_;
};

}  // namespace uncuda::sim
