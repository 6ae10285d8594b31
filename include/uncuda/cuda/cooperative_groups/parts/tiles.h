// Parts of a block whose size is a constant.
#pragma once

#include "groups.h"

UNCUDA_BEGIN_BOTH_SIDES

namespace cooperative_groups {
namespace details {

// Its lanes lie side by side, so it needs none of its base's searching.
template <unsigned kSize>
class TileInWarp : public coalesced_group {
 public:
  TileInWarp(unsigned meta_rank, unsigned meta_size)
      : coalesced_group(lanes(), meta_rank, meta_size) {}

  static unsigned lanes() {
    return kSize == warpSize
               ? ~0U
               : ~0U >> (warpSize - kSize)
                            << (uncuda::kernels::lane_id() & -kSize);
  }
  static void sync() {
    __syncwarp(lanes());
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

// The block's own array, with an element for each warp.
template <typename T, typename Purpose>
T* for_each_warp() {
  constexpr unsigned kWarps = uncuda::kernels::kMaxBlockThreads / warpSize;
#ifdef __CUDA__
  __attribute__((shared, aligned(alignof(T))))
#else
  __attribute__((aligned(alignof(T)))) static thread_local
#endif
  unsigned char bytes[kWarps * sizeof(T)];
  return reinterpret_cast<T*>(bytes);
}

template <unsigned kSize>
class TileOfWarps {
 public:
  static constexpr unsigned kWarps = kSize / warpSize;

  TileOfWarps(unsigned meta_rank, unsigned meta_size)
      : meta_rank_(meta_rank), meta_size_(meta_size) {}

  unsigned meta_group_rank() const {
    return meta_rank_;
  }
  unsigned meta_group_size() const {
    return meta_size_;
  }

  // A launch that failed may have left a barrier half full.
  template <typename Parent>
  static void reset(const Parent& parent) {
    parent.sync();
    if (thread_block::thread_rank() % kSize == 0) {
      arrivals() = 0;
    }
    parent.sync();
  }

  static void sync() {
    __syncwarp();
    if (uncuda::kernels::lane_id() == 0) {
      __threadfence_block();
      const unsigned phase = atomicAdd(&arrivals(), 1U) / kWarps;
      while (__atomic_load_n(&arrivals(), __ATOMIC_RELAXED) / kWarps == phase) {
        uncuda_wait(uncuda::kernels::Wait::kSpin);
      }
    }
    __syncwarp();
  }

  // Gives `read` the value that `lane` has in each of the tile's warps.
  template <typename T, typename Read>
  static T from_warps(T value, unsigned lane, Read read) {
    T* values = for_each_warp<T, void>();
    const unsigned warp = thread_block::thread_rank() / warpSize;
    if (uncuda::kernels::lane_id() == lane) {
      values[warp] = value;
    }
    sync();
    value = read(values + (warp & -kWarps));
    sync();
    return value;
  }

  template <typename T, typename Combine>
  static T fold(T value, Combine combine) {
    value = uncuda::kernels::fold_groups(~0U, value, combine, warpSize);
    return from_warps(value, 0, [&](const T* values) {
      T all = values[0];
      for (unsigned warp = 1; warp < kWarps; ++warp) {
        all = combine(all, values[warp]);
      }
      return all;
    });
  }

  template <typename T>
  T shfl(T value, unsigned rank) const {
    return from_warps(value, rank % warpSize, [rank](const T* values) {
      return values[rank % kSize / warpSize];
    });
  }
  int any(int vote) const {
    return fold(vote != 0 ? 1 : 0, [](int a, int b) { return a | b; });
  }
  int all(int vote) const {
    return any(vote == 0) == 0;
  }

 private:
  // How many warps have ever arrived at the tile's barrier.
  static unsigned& arrivals() {
    return for_each_warp<
        unsigned, TileOfWarps>()[thread_block::thread_rank() / kSize];
  }

  unsigned meta_rank_;
  unsigned meta_size_;
};

template <unsigned kSize>
using Tile = std::conditional_t<
    (kSize > warpSize), TileOfWarps<kSize>, TileInWarp<kSize>>;

}  // namespace details

template <unsigned kSize, typename Parent = void>
class thread_block_tile : public details::Tile<kSize> {
  static_assert(
      kSize - 1 < uncuda::kernels::kMaxBlockThreads &&
          (kSize & (kSize - 1)) == 0,
      "a tile's size must be a power of two, up to 1024");

 public:
  thread_block_tile(unsigned meta_rank, unsigned meta_size)
      : details::Tile<kSize>(meta_rank, meta_size) {}
  template <typename Other>
  thread_block_tile(const thread_block_tile<kSize, Other>& tile)
      : details::Tile<kSize>(tile) {}

  static constexpr unsigned num_threads() {
    return kSize;
  }
  static constexpr unsigned size() {
    return kSize;
  }
  static unsigned thread_rank() {
    return thread_block::thread_rank() % kSize;
  }
};

template <unsigned kSize, typename Parent>
thread_block_tile<kSize> tiled_partition(const Parent& parent) {
  if constexpr (kSize > warpSize) {
    details::TileOfWarps<kSize>::reset(parent);
  }
  const unsigned rank = parent.thread_rank();
  const unsigned all = parent.size();
  return {rank / kSize, (all + kSize - 1) / kSize};
}

inline thread_block_tile<1> this_thread() {
  return tiled_partition<1>(this_thread_block());
}

// Tiles bring their own memory, as they do from capability 8.0.
template <unsigned kMaxBlockSize = uncuda::kernels::kMaxBlockThreads>
struct block_tile_memory {};

template <unsigned kMaxBlockSize>
thread_block this_thread_block(block_tile_memory<kMaxBlockSize>&) {
  return {};
}

}  // namespace cooperative_groups

UNCUDA_END_BOTH_SIDES
