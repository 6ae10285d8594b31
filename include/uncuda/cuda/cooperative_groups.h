// Cooperative groups: the block, parts of a warp, and the grid's geometry.
#pragma once

#include "cuda_runtime.h"

UNCUDA_BEGIN_BOTH_SIDES

namespace cooperative_groups {

// Some lanes of the caller's warp, or its whole block.
class thread_group {
 public:
  // No lanes stands for the block.
  explicit thread_group(unsigned lanes) : lanes_(lanes) {}

  unsigned lanes() const {
    return lanes_;
  }
  unsigned num_threads() const {
    return lanes_ != 0 ? __builtin_popcount(lanes_)
                       : blockDim.x * blockDim.y * blockDim.z;
  }
  unsigned size() const {
    return num_threads();
  }
  unsigned thread_rank() const {
    return lanes_ != 0 ? __builtin_popcount(
                             lanes_ & ((1U << uncuda::kernels::lane_id()) - 1))
                       : (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x +
                             threadIdx.x;
  }
  void sync() const {
    lanes_ != 0 ? __syncwarp(lanes_) : __syncthreads();
  }

 private:
  unsigned lanes_;
};

class thread_block : public thread_group {
 public:
  thread_block() : thread_group(0) {}

  static dim3 group_index() {
    return blockIdx;
  }
  static dim3 thread_index() {
    return threadIdx;
  }
  static dim3 dim_threads() {
    return blockDim;
  }
  static dim3 group_dim() {
    return blockDim;
  }
};

// It has no `sync`: the blocks of a grid do not all run at once.
class grid_group {
 public:
  static dim3 block_index() {
    return blockIdx;
  }
  static dim3 dim_blocks() {
    return gridDim;
  }
  static dim3 group_dim() {
    return gridDim;
  }
  static unsigned long long num_blocks() {
    return 1ULL * gridDim.x * gridDim.y * gridDim.z;
  }
  static unsigned long long block_rank() {
    return (1ULL * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x +
           blockIdx.x;
  }
  static unsigned long long num_threads() {
    return num_blocks() * thread_block().size();
  }
  static unsigned long long size() {
    return num_threads();
  }
  static unsigned long long thread_rank() {
    return block_rank() * thread_block().size() + thread_block().thread_rank();
  }
};

// Ranks, and the bits of ballots, count only the group's own lanes.
class coalesced_group : public thread_group {
 public:
  explicit coalesced_group(
      unsigned lanes, unsigned meta_rank = 0, unsigned meta_size = 1)
      : thread_group(lanes), meta_rank_(meta_rank), meta_size_(meta_size) {}

  unsigned meta_group_rank() const {
    return meta_rank_;
  }
  unsigned meta_group_size() const {
    return meta_size_;
  }

  template <typename T>
  T shfl(T value, unsigned rank) const {
    return __shfl_sync(lanes(), value, lane_of(rank % size()));
  }
  template <typename T>
  T shfl_up(T value, unsigned delta) const {
    const unsigned rank = thread_rank();
    return shfl(value, rank >= delta ? rank - delta : rank);
  }
  template <typename T>
  T shfl_down(T value, unsigned delta) const {
    const unsigned rank = thread_rank();
    return shfl(value, rank + delta < size() ? rank + delta : rank);
  }

  int any(int vote) const {
    return __any_sync(lanes(), vote);
  }
  int all(int vote) const {
    return __all_sync(lanes(), vote);
  }
  unsigned ballot(int vote) const {
    return ranks_of(__ballot_sync(lanes(), vote));
  }
  template <typename T>
  unsigned match_any(T value) const {
    return ranks_of(__match_any_sync(lanes(), value));
  }
  template <typename T>
  unsigned match_all(T value, int& all_match) const {
    return ranks_of(__match_all_sync(lanes(), value, &all_match));
  }

 private:
  unsigned lane_of(unsigned rank) const {
    unsigned rest = lanes();
    const unsigned first = __builtin_ctz(rest);
    if (((rest + (1U << first)) & rest) == 0) {
      return first + rank;
    }
    for (; rank != 0; --rank) {
      rest &= rest - 1;
    }
    return __builtin_ctz(rest);
  }

  unsigned ranks_of(unsigned chosen) const {
    unsigned ranks = 0;
    for (unsigned rank = 0; rank < size(); ++rank) {
      ranks |= (chosen >> lane_of(rank) & 1) << rank;
    }
    return ranks;
  }

  unsigned meta_rank_;
  unsigned meta_size_;
};

inline coalesced_group tiled_partition(
    const thread_group& parent, unsigned size) {
  if (size == 0 || size > warpSize || (size & (size - 1)) != 0) {
    uncuda::kernels::fault("a tile's size must be a power of two, up to 32");
  }
  const unsigned tile = parent.thread_rank() / size;
  unsigned lanes = 0;
  if (parent.lanes() == 0) {
    lanes = ~0U >> (warpSize - size) << (tile * size % warpSize);
  }
  for (unsigned rest = parent.lanes(), rank = 0; rest != 0;
       rest &= rest - 1, ++rank) {
    lanes |= rank / size == tile ? rest & -rest : 0;
  }
  return coalesced_group(lanes, tile, (parent.size() + size - 1) / size);
}

// Its lanes lie side by side, so it needs none of its base's searching.
template <unsigned kSize, typename Parent = void>
class thread_block_tile : public coalesced_group {
  static_assert(kSize <= warpSize, "uncuda's tiles have at most 32 threads");

 public:
  thread_block_tile(unsigned meta_rank, unsigned meta_size)
      : coalesced_group(
            kSize == warpSize
                ? ~0U
                : ~0U >> (warpSize - kSize)
                             << (uncuda::kernels::lane_id() & -kSize),
            meta_rank, meta_size) {}
  template <typename Other>
  thread_block_tile(const thread_block_tile<kSize, Other>& tile)
      : coalesced_group(tile) {}

  static constexpr unsigned num_threads() {
    return kSize;
  }
  static constexpr unsigned size() {
    return kSize;
  }
  static unsigned thread_rank() {
    return uncuda::kernels::lane_id() % kSize;
  }

  template <typename T>
  T shfl(T value, unsigned rank) const {
    return __shfl_sync(lanes(), value, rank, kSize);
  }
  template <typename T>
  T shfl_up(T value, unsigned delta) const {
    return __shfl_up_sync(lanes(), value, delta, kSize);
  }
  template <typename T>
  T shfl_down(T value, unsigned delta) const {
    return __shfl_down_sync(lanes(), value, delta, kSize);
  }
  template <typename T>
  T shfl_xor(T value, unsigned flipped) const {
    return __shfl_xor_sync(lanes(), value, flipped, kSize);
  }
  unsigned ballot(int vote) const {
    return __ballot_sync(lanes(), vote) >> __builtin_ctz(lanes());
  }
};

template <unsigned kSize, typename Parent>
thread_block_tile<kSize> tiled_partition(const Parent& parent) {
  return {parent.thread_rank() / kSize, (parent.size() + kSize - 1) / kSize};
}

inline thread_block this_thread_block() {
  return {};
}
inline grid_group this_grid() {
  return {};
}
inline thread_block_tile<1> this_thread() {
  return tiled_partition<1>(this_thread_block());
}
inline coalesced_group coalesced_threads(int site = __builtin_LINE()) {
  return coalesced_group(__activemask(site));
}
inline coalesced_group labeled_partition(
    const coalesced_group& parent, int label) {
  return coalesced_group(__match_any_sync(parent.lanes(), label));
}
inline coalesced_group binary_partition(
    const coalesced_group& parent, bool side) {
  return labeled_partition(parent, side);
}
inline void sync(const thread_group& group) {
  group.sync();
}

}  // namespace cooperative_groups

UNCUDA_END_BOTH_SIDES
