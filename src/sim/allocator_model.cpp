#include "sim/allocator_model.h"

#include <algorithm>

namespace uncuda::sim {
namespace {

constexpr std::size_t kSmallestSplit = 512;
constexpr std::size_t kLargestSmallRequest = kMiB;
constexpr std::size_t kSegmentUnit = 2 * kMiB;
constexpr std::size_t kOwnSegmentFrom = 10 * kMiB;
constexpr std::size_t kOversizeSlack = 20 * kMiB;
constexpr std::size_t kExpandableRange = std::size_t{1} << 50;

// Larger requests fit no card, and could overflow when rounded.
bool is_possible(std::size_t requested) {
  return requested < kExpandableRange / 2;
}

std::size_t round_up(std::size_t size, std::size_t unit) {
  return (size + unit - 1) / unit * unit;
}

void increase(PoolStats& stats, bool small, std::size_t amount) {
  stats.front().increase(amount);
  stats[small ? 1 : 2].increase(amount);
}

void decrease(PoolStats& stats, bool small, std::size_t amount) {
  stats.front().decrease(amount);
  stats[small ? 1 : 2].decrease(amount);
}

template <typename Visit>
void for_each_stat(MemoryStats& all, Visit visit) {
  for (PoolStats* stats :
       {&all.allocation, &all.segment, &all.inactive_split,
        &all.allocated_bytes, &all.reserved_bytes, &all.inactive_split_bytes,
        &all.requested_bytes}) {
    std::ranges::for_each(*stats, visit);
  }
}

bool is_split(const AllocatorModel::Block& block) {
  return block.previous != nullptr || block.next != nullptr;
}

}  // namespace

void AllocatorModel::configure(
    std::size_t limit, const AllocatorConfig& config) {
  limit_ = limit;
  config_ = config;
}

AllocatorModel::Block* AllocatorModel::allocate(
    std::size_t requested, std::int64_t stream, PoolId id) {
  const bool possible = is_possible(requested);
  const std::size_t size = possible ? config_.round(requested) : requested;
  const bool small = size <= kLargestSmallRequest;
  Pool& pool = pool_for(stream, small, id);
  Block* block = possible ? obtain(pool, size) : nullptr;
  if (block == nullptr) {
    ++stats_.out_of_memory;
    const auto reserved =
        static_cast<std::size_t>(stats_.reserved_bytes[0].current);
    note(Action::kOutOfMemory, pool, limit_ - std::min(limit_, reserved), size);
    return nullptr;
  }
  if (should_split(*block, size)) {
    add_free(split(block, size));
  }
  block->state = State::kUsed;
  block->requested = requested;
  increase(stats_.allocation, small, 1);
  increase(stats_.allocated_bytes, small, block->size);
  increase(stats_.requested_bytes, small, requested);
  note(Action::kAlloc, *block->pool, block->address, requested);
  return block;
}

void AllocatorModel::free(Block* block) {
  const bool small = block->pool->small;
  decrease(stats_.allocation, small, 1);
  decrease(stats_.allocated_bytes, small, block->size);
  decrease(stats_.requested_bytes, small, block->requested);
  note(Action::kFreeRequested, *block->pool, block->address, block->requested);
  note(Action::kFreeCompleted, *block->pool, block->address, block->requested);
  block->state = State::kFree;
  add_free(merge_with_neighbours(block));
}

void AllocatorModel::empty_cache(PoolId only) {
  stats_.synchronizations += only == PoolId{} ? 1 : 0;
  for (auto& [key, pool] : pools_) {
    if (pool.owner->users > 0 || (only != PoolId{} && only != pool.id)) {
      continue;
    }
    const std::vector candidates = pool.free_blocks;
    for (Block* block : candidates) {
      if (block->expandable) {
        unmap_whole_pages(block);
      } else if (!is_split(*block)) {
        remove_free(block);
        decrease(stats_.segment, pool.small, 1);
        decrease(stats_.reserved_bytes, pool.small, block->size);
        ++stats_.device_frees;
        note(Action::kSegmentFree, pool, block->address, block->size);
        if (block->is_followed) {
          released_.push_back(block->address);
        }
        retire(block);
      }
    }
  }
}

AllocatorModel::Extent AllocatorModel::follow_segment(Block& block) {
  Block* first = &block;
  while (first->previous != nullptr) {
    first = first->previous;
  }
  const Block* last = &block;
  while (last->next != nullptr) {
    last = last->next;
  }
  first->is_followed = true;
  return {
      first->address, last->address + last->size - first->address,
      block.pool->stream, block.pool->owner->allocator};
}

std::vector<AllocatorModel::Segment> AllocatorModel::segments() const {
  std::map<std::uint64_t, const Block*> mapped;
  for (const Block& block : blocks_) {
    if (block.pool != nullptr && block.state != State::kUnmapped) {
      mapped.emplace(block.address, &block);
    }
  }
  std::vector<Segment> found;
  for (const auto& [address, block] : mapped) {
    const Pool& pool = *block->pool;
    if (block->previous == nullptr ||
        block->previous->state == State::kUnmapped) {
      found.push_back(
          {pool.stream, pool.id, pool.small, block->expandable,
           history_.stack_at(address, true)});
    }
    found.back().parts.push_back(
        {address, block->size,
         block->state == State::kUsed ? block->requested : 0,
         history_.stack_at(address, false)});
  }
  return found;
}

void AllocatorModel::reset_peaks() {
  for_each_stat(stats_, [](Stat& stat) { stat.reset_peak(); });
}

void AllocatorModel::reset_totals() {
  for_each_stat(stats_, [](Stat& stat) { stat.reset_totals(); });
  stats_.retries = stats_.out_of_memory = stats_.synchronizations = 0;
  stats_.device_allocations = stats_.device_frees = 0;
}

AllocatorModel::Pool& AllocatorModel::pool_for(
    std::int64_t stream, bool small, PoolId id) {
  const std::tuple key(stream, small, id);
  if (const auto found = pools_.find(key); found != pools_.end()) {
    return found->second;
  }
  return pools_.emplace(key, Pool{small, stream, id, &private_pool(id)})
      .first->second;
}

// Tries each source in PyTorch's order. The result is not in the free set.
AllocatorModel::Block* AllocatorModel::obtain(Pool& pool, std::size_t size) {
  if (Block* block = best_fit(pool, size)) {
    remove_free(block);
    return block;
  }
  if (Block* block = reserve(pool, size)) {
    return block;
  }
  if (Block* block = borrow(pool, size)) {
    remove_free(block);
    return block;
  }
  ++stats_.retries;
  empty_cache();
  is_overdrawing_ = overdraws_;
  Block* block = reserve(pool, size);
  is_overdrawing_ = false;
  return block;
}

AllocatorModel::Block* AllocatorModel::borrow(
    const Pool& pool, std::size_t size) {
  for (auto& [key, other] : pools_) {
    const bool serves = pool.id == PoolId{} && other.owner->lends &&
                        other.stream == pool.stream &&
                        other.small == pool.small;
    if (Block* block = serves ? best_fit(other, size) : nullptr) {
      return block;
    }
  }
  return nullptr;
}

AllocatorModel::Block* AllocatorModel::best_fit(
    Pool& pool, std::size_t size) const {
  Block wanted{.size = size};
  auto found = std::ranges::lower_bound(pool.free_blocks, &wanted, BySize());
  if (found == pool.free_blocks.end()) {
    return nullptr;
  }
  // A block that can still grow counts with its room to grow, so is used last.
  const auto reach = [](const Block* block) {
    const Block* next = block->next;
    const bool can_grow = next != nullptr && next->state == State::kUnmapped;
    return block->size + (can_grow ? next->size : 0);
  };
  if ((*found)->expandable) {
    for (auto next = std::next(found);
         next != pool.free_blocks.end() && reach(*next) < reach(*found);) {
      found = next++;
    }
  }
  const std::size_t too_large = size < config_.max_split_size
                                    ? config_.max_split_size
                                    : size + kOversizeSlack;
  return (*found)->size < too_large ? *found : nullptr;
}

std::size_t AllocatorModel::segment_size_for(std::size_t size) const {
  return size < kOwnSegmentFrom ? page_size(size <= kLargestSmallRequest)
                                : round_up(size, kSegmentUnit);
}

std::size_t AllocatorModel::reservation_for(std::size_t requested) const {
  return is_possible(requested) ? segment_size_for(config_.round(requested))
                                : requested;
}

AllocatorModel::Block* AllocatorModel::reserve(Pool& pool, std::size_t size) {
  if (config_.expandable_segments) {
    return expand(pool, size);
  }
  const std::size_t segment_size = segment_size_for(size);
  if (!has_room_for(segment_size)) {
    return nullptr;
  }
  increase(stats_.segment, pool.small, 1);
  increase(stats_.reserved_bytes, pool.small, segment_size);
  ++stats_.device_allocations;
  Block* block = new_segment(pool, segment_size, State::kFree);
  note(Action::kSegmentAlloc, pool, block->address, segment_size);
  return block;
}

// Maps pages at the lowest address that has room for `size`.
AllocatorModel::Block* AllocatorModel::expand(Pool& pool, std::size_t size) {
  if (pool.expandable_tail == nullptr) {
    pool.expandable_tail =
        new_segment(pool, kExpandableRange, State::kUnmapped);
    pool.expandable_tail->expandable = true;
  }
  Block* block = nullptr;
  std::size_t room = 0;
  for (Block* at = pool.expandable_tail; at != nullptr; at = at->previous) {
    room = at->state == State::kUsed ? 0 : room + at->size;
    block = room >= size ? at : block;
  }
  if (block == nullptr) {
    return nullptr;
  }

  const std::uint64_t end = block->address + size;
  const auto to_map = [&](const Block* range) {
    return std::min(
        range->size, round_up(end - range->address, page_size(pool.small)));
  };
  std::size_t needed = 0;
  for (Block* at = block; at != nullptr && at->address < end; at = at->next) {
    needed += at->state == State::kUnmapped ? to_map(at) : 0;
  }
  if (!has_room_for(needed)) {
    return nullptr;
  }
  increase(stats_.reserved_bytes, pool.small, needed);

  while (block->state == State::kUnmapped || block->size < size) {
    Block* range = block->state == State::kUnmapped ? block : block->next;
    if (const std::size_t mapped = to_map(range); mapped < range->size) {
      split(range, mapped);
    }
    ++stats_.device_allocations;
    note(Action::kSegmentMap, pool, range->address, range->size);
    range->state = State::kFree;
    block = merge_with_neighbours(range);
    add_free(block);
  }
  remove_free(block);
  return block;
}

void AllocatorModel::unmap_whole_pages(Block* block) {
  Pool& pool = *block->pool;
  const std::size_t page = page_size(pool.small);
  const std::uint64_t start = round_up(block->address, page);
  const std::uint64_t end = (block->address + block->size) / page * page;
  if (start >= end) {
    return;
  }
  remove_free(block);
  if (start > block->address) {
    Block* head = std::exchange(block, split(block, start - block->address));
    add_free(head);
  }
  if (end - start < block->size) {
    add_free(split(block, end - start));
  }
  decrease(stats_.reserved_bytes, pool.small, block->size);
  ++stats_.device_frees;
  note(Action::kSegmentUnmap, pool, block->address, block->size);
  block->state = State::kUnmapped;
  merge_with_neighbours(block);
}

bool AllocatorModel::should_split(const Block& block, std::size_t size) const {
  if (!block.pool->owner->splits && !block.expandable) {
    return false;
  }
  const std::size_t remainder = block.size - size;
  if (block.pool->small || config_.expandable_segments) {
    return remainder >= kSmallestSplit;
  }
  return size < config_.max_split_size && remainder > kLargestSmallRequest;
}

std::size_t AllocatorModel::page_size(bool small) const {
  return small ? kSegmentUnit : config_.large_segment_size;
}

bool AllocatorModel::has_room_for(std::size_t size) const {
  const std::size_t reserved = stats_.reserved_bytes[0].current + size;
  return is_overdrawing_ ||
         (reserved <= limit_ && reserved + outside_ <= capacity_);
}

AllocatorModel::Block* AllocatorModel::make_block(const Block& value) {
  if (spare_blocks_.empty()) {
    return &blocks_.emplace_back(value);
  }
  Block* block = spare_blocks_.back();
  spare_blocks_.pop_back();
  *block = value;
  return block;
}

AllocatorModel::Block* AllocatorModel::new_segment(
    Pool& pool, std::size_t size, State state) {
  const std::uint64_t address = round_up(next_address_, page_size(pool.small));
  next_address_ = address + size;
  return make_block(
      {.address = address, .size = size, .pool = &pool, .state = state});
}

// Cuts `block` down to `size`, and returns the rest.
AllocatorModel::Block* AllocatorModel::split(Block* block, std::size_t size) {
  Block* rest = make_block(*block);
  rest->address += size;
  rest->size -= size;
  rest->previous = block;
  if (rest->next != nullptr) {
    rest->next->previous = rest;
  } else if (rest->expandable) {
    rest->pool->expandable_tail = rest;
  }
  block->size = size;
  block->next = rest;
  return rest;
}

// `block` is not in the free set; free neighbours are, and leave it.
AllocatorModel::Block* AllocatorModel::merge_with_neighbours(Block* block) {
  for (Block* neighbour : {block->previous, block->next}) {
    if (neighbour == nullptr || neighbour->state != block->state) {
      continue;
    }
    if (neighbour->state == State::kFree) {
      remove_free(neighbour);
    }
    Block* first = neighbour == block->previous ? neighbour : block;
    Block* second = first->next;
    first->size += second->size;
    first->next = second->next;
    if (first->next != nullptr) {
      first->next->previous = first;
    } else if (first->expandable) {
      first->pool->expandable_tail = first;
    }
    retire(second);
    block = first;
  }
  return block;
}

void AllocatorModel::retire(Block* block) {
  block->pool = nullptr;
  spare_blocks_.push_back(block);
}

inline void AllocatorModel::note(
    Action action, const Pool& pool, std::uint64_t address, std::size_t size) {
  if (history_.is_active()) [[unlikely]] {
    history_.add({action, address, size, pool.stream, pool.id});
  }
}

void AllocatorModel::add_free(Block* block) {
  auto& blocks = block->pool->free_blocks;
  blocks.insert(std::ranges::lower_bound(blocks, block, BySize()), block);
  if (is_split(*block) && !block->expandable) {
    increase(stats_.inactive_split, block->pool->small, 1);
    increase(stats_.inactive_split_bytes, block->pool->small, block->size);
  }
}

void AllocatorModel::remove_free(Block* block) {
  auto& blocks = block->pool->free_blocks;
  blocks.erase(std::ranges::lower_bound(blocks, block, BySize()));
  if (is_split(*block) && !block->expandable) {
    decrease(stats_.inactive_split, block->pool->small, 1);
    decrease(stats_.inactive_split_bytes, block->pool->small, block->size);
  }
}

}  // namespace uncuda::sim
