// The groups whose size is not part of their type.
#pragma once

#include "../../cuda_runtime.h"

UNCUDA_BEGIN_BOTH_SIDES
#include <uncuda/kernels/cooperation.h>

namespace cooperative_groups {

// Some lanes of the caller's warp, or its whole block or grid.
class thread_group {
 public:
  unsigned long long num_threads() const;
  unsigned long long size() const {
    return num_threads();
  }
  unsigned long long thread_rank() const;
  void sync() const;

  // None for a block or a grid.
  unsigned lanes() const {
    return lanes_;
  }

 protected:
  enum class Kind { kLanes, kBlock, kGrid };

  explicit thread_group(Kind kind, unsigned lanes = 0)
      : kind_(kind), lanes_(lanes) {}

 private:
  Kind kind_;
  unsigned lanes_;
};

class thread_block : public thread_group {
 public:
  struct arrival_token {};

  thread_block() : thread_group(Kind::kBlock) {}

  static unsigned num_threads() {
    return blockDim.x * blockDim.y * blockDim.z;
  }
  static unsigned size() {
    return num_threads();
  }
  static unsigned thread_rank() {
    return ::uncuda::kernels::thread_rank();
  }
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

  static void sync() {
    __syncthreads();
  }
  static arrival_token barrier_arrive() {
    return {};
  }
  static void barrier_wait(arrival_token&&) {
    __syncthreads();
  }
};

class grid_group : public thread_group {
 public:
  using arrival_token = unsigned;

  grid_group() : thread_group(Kind::kGrid) {}

  static dim3 block_index() {
    return blockIdx;
  }
  static dim3 dim_blocks() {
    return gridDim;
  }
  static dim3 group_dim() {
    return gridDim;
  }
  static dim3 thread_index() {
    return {
        blockIdx.x * blockDim.x + threadIdx.x,
        blockIdx.y * blockDim.y + threadIdx.y,
        blockIdx.z * blockDim.z + threadIdx.z};
  }
  static dim3 dim_threads() {
    return {
        gridDim.x * blockDim.x, gridDim.y * blockDim.y, gridDim.z * blockDim.z};
  }
  static unsigned long long num_blocks() {
    return 1ULL * gridDim.x * gridDim.y * gridDim.z;
  }
  static unsigned long long block_rank() {
    return (1ULL * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x +
           blockIdx.x;
  }
  static unsigned long long num_threads() {
    return num_blocks() * thread_block::size();
  }
  static unsigned long long size() {
    return num_threads();
  }
  static unsigned long long thread_rank() {
    return block_rank() * thread_block::size() + thread_block::thread_rank();
  }

  static bool is_valid() {
    return uncuda::kernels::is_in_cooperative_launch();
  }
  static void sync() {
    barrier_wait(barrier_arrive());
  }
  static arrival_token barrier_arrive() {
    __syncthreads();
    return thread_block::thread_rank() == 0
               ? uncuda::kernels::arrive_at_grid_barrier()
               : 0;
  }
  static void barrier_wait(arrival_token&& phase) {
    if (thread_block::thread_rank() == 0) {
      uncuda::kernels::await_grid_barrier(phase);
    }
    __syncthreads();
  }
};

// Ranks, and the bits of ballots, count only the group's own lanes.
class coalesced_group : public thread_group {
 public:
  explicit coalesced_group(
      unsigned lanes, unsigned meta_rank = 0, unsigned meta_size = 1)
      : thread_group(Kind::kLanes, lanes),
        meta_rank_(meta_rank),
        meta_size_(meta_size) {}

  unsigned num_threads() const {
    return __builtin_popcount(lanes());
  }
  unsigned size() const {
    return num_threads();
  }
  unsigned thread_rank() const {
    return __builtin_popcount(
        lanes() & ((1U << uncuda::kernels::lane_id()) - 1));
  }
  unsigned meta_group_rank() const {
    return meta_rank_;
  }
  unsigned meta_group_size() const {
    return meta_size_;
  }

  void sync() const {
    __syncwarp(lanes());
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
    for (unsigned rest = lanes(), rank = 0; rest != 0;
         rest &= rest - 1, ++rank) {
      ranks |= (chosen & rest & -rest) != 0 ? 1U << rank : 0;
    }
    return ranks;
  }

  unsigned meta_rank_;
  unsigned meta_size_;
};

inline unsigned long long thread_group::num_threads() const {
  return kind_ == Kind::kLanes   ? coalesced_group(lanes_).size()
         : kind_ == Kind::kBlock ? thread_block::size()
                                 : grid_group::size();
}
inline unsigned long long thread_group::thread_rank() const {
  return kind_ == Kind::kLanes   ? coalesced_group(lanes_).thread_rank()
         : kind_ == Kind::kBlock ? thread_block::thread_rank()
                                 : grid_group::thread_rank();
}
inline void thread_group::sync() const {
  kind_ == Kind::kLanes   ? __syncwarp(lanes_)
  : kind_ == Kind::kBlock ? __syncthreads()
                          : grid_group::sync();
}

inline thread_block this_thread_block() {
  return {};
}
inline grid_group this_grid() {
  return {};
}
inline coalesced_group coalesced_threads(int site = __builtin_LINE()) {
  return coalesced_group(__activemask(site));
}

// The last tile may be short.
inline coalesced_group tiled_partition(
    const thread_group& parent, unsigned size) {
  if (size == 0 || size > warpSize || (size & (size - 1)) != 0) {
    uncuda::kernels::fault("a tile's size must be a power of two, up to 32");
  }
  const bool is_block = parent.lanes() == 0;
  const unsigned all = is_block ? thread_block::size() : parent.size();
  const unsigned tile =
      (is_block ? thread_block::thread_rank() : parent.thread_rank()) / size;
  unsigned lanes = 0;
  if (is_block) {
    const unsigned left = all - tile * size;
    lanes = ~0U >> (warpSize - (left < size ? left : size))
                       << (tile * size % warpSize);
  }
  for (unsigned rest = parent.lanes(), rank = 0; rest != 0;
       rest &= rest - 1, ++rank) {
    lanes |= rank / size == tile ? rest & -rest : 0;
  }
  return coalesced_group(lanes, tile, (all + size - 1) / size);
}

inline coalesced_group binary_partition(
    const coalesced_group& parent, bool side) {
  const unsigned ayes = __ballot_sync(parent.lanes(), side);
  const unsigned noes = parent.lanes() & ~ayes;
  const bool is_split = ayes != 0 && noes != 0;
  return coalesced_group(side ? ayes : noes, is_split && side, 1 + is_split);
}

// The parts are numbered in the order of their lowest lanes.
template <typename Label>
coalesced_group labeled_partition(const coalesced_group& parent, Label label) {
  if constexpr (std::is_same_v<Label, bool>) {
    return binary_partition(parent, label);
  } else {
    const unsigned lanes = __match_any_sync(parent.lanes(), label);
    const unsigned lowest = lanes & -lanes;
    const unsigned leaders = __ballot_sync(
        parent.lanes(), lowest == 1U << uncuda::kernels::lane_id());
    return coalesced_group(
        lanes, __builtin_popcount(leaders & (lowest - 1)),
        __builtin_popcount(leaders));
  }
}

}  // namespace cooperative_groups

UNCUDA_END_BOTH_SIDES
