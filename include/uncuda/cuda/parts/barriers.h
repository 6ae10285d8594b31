// The intrinsics that make a thread wait for its block or its warp.
#pragma once

#include <uncuda/kernels/engine.h>

#include "bits.h"

namespace uncuda::kernels {

// Reading a lane that takes no part is undefined in CUDA. Here it gives zero.
template <typename T>
T read_lane(unsigned mask, T value, unsigned lane) {
  static_assert(sizeof(T) <= 8, "a shuffle moves at most 8 bytes");
  const WarpExchange all =
      exchange_in_warp(mask, copy_bits<std::uint64_t>(value));
  return copy_bits<T>((all.present >> lane & 1) != 0 ? all.values[lane] : 0);
}

// Folds the values of the lanes that take part, from the lowest up.
template <typename T, typename Combine>
T fold_lanes(unsigned mask, T value, Combine combine) {
  const WarpExchange all =
      exchange_in_warp(mask, copy_bits<std::uint64_t>(value));
  T total = copy_bits<T>(all.values[__builtin_ctz(all.present)]);
  for (unsigned rest = all.present; (rest &= rest - 1) != 0;) {
    total = combine(total, copy_bits<T>(all.values[__builtin_ctz(rest)]));
  }
  return total;
}

inline unsigned lanes_with(const WarpExchange& all, std::uint64_t value) {
  unsigned found = 0;
  for (int lane = 0; lane < warpSize; ++lane) {
    found |= all.values[lane] == value ? 1U << lane : 0;
  }
  return found & all.present;
}

}  // namespace uncuda::kernels

inline void __syncthreads() {
  uncuda::kernels::sync_block();
}
inline int __syncthreads_count(int vote) {
  return uncuda::kernels::sync_block(vote != 0).in_favour;
}
inline int __syncthreads_or(int vote) {
  return __syncthreads_count(vote) != 0;
}
inline int __syncthreads_and(int vote) {
  return __syncthreads_count(vote == 0) == 0;
}
inline void __syncwarp(unsigned mask = ~0U) {
  uncuda::kernels::exchange_in_warp(mask);
}
// The caller's line tells the branches of a divergent warp apart.
inline unsigned __activemask(int site = __builtin_LINE()) {
  return uncuda::kernels::converge(site);
}

inline unsigned __ballot_sync(unsigned mask, int vote) {
  using namespace uncuda::kernels;
  return lanes_with(exchange_in_warp(mask, vote != 0), 1);
}
inline int __any_sync(unsigned mask, int vote) {
  return __ballot_sync(mask, vote) != 0;
}
inline int __all_sync(unsigned mask, int vote) {
  return __ballot_sync(mask, vote == 0) == 0;
}

template <typename T>
unsigned __match_any_sync(unsigned mask, T value) {
  using namespace uncuda::kernels;
  const auto bits = copy_bits<std::uint64_t>(value);
  return lanes_with(exchange_in_warp(mask, bits), bits);
}

template <typename T>
unsigned __match_all_sync(unsigned mask, T value, int* all_match) {
  using namespace uncuda::kernels;
  const auto bits = copy_bits<std::uint64_t>(value);
  const WarpExchange all = exchange_in_warp(mask, bits);
  *all_match = lanes_with(all, bits) == all.present;
  return *all_match != 0 ? mask : 0;
}

inline int __uni_sync(unsigned mask, int vote) {
  int all_match = 0;
  __match_all_sync(mask, vote != 0, &all_match);
  return all_match;
}

template <typename T>
T __shfl_sync(unsigned mask, T value, int source, int width = warpSize) {
  const unsigned first = uncuda::kernels::lane_id() & -width;
  return uncuda::kernels::read_lane(
      mask, value, (first | (source & (width - 1))) % warpSize);
}

template <typename T>
T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
  const unsigned lane = uncuda::kernels::lane_id();
  delta %= warpSize;
  return uncuda::kernels::read_lane(
      mask, value, (lane & (width - 1)) >= delta ? lane - delta : lane);
}

template <typename T>
T __shfl_down_sync(
    unsigned mask, T value, unsigned delta, int width = warpSize) {
  const unsigned lane = uncuda::kernels::lane_id();
  const unsigned source = lane + (delta % warpSize);
  const unsigned last = (lane | (width - 1)) % warpSize;
  return uncuda::kernels::read_lane(
      mask, value, source <= last ? source : lane);
}

// A lane may read from the groups before its own, but not from those after.
template <typename T>
T __shfl_xor_sync(unsigned mask, T value, int flipped, int width = warpSize) {
  const unsigned lane = uncuda::kernels::lane_id();
  const unsigned source = (lane ^ flipped) % warpSize;
  return uncuda::kernels::read_lane(
      mask, value, source <= (lane | (width - 1)) ? source : lane);
}

#define UNCUDA_REDUCE(name, T, combined)                      \
  inline T __reduce_##name##_sync(unsigned mask, T value) {   \
    return uncuda::kernels::fold_lanes(                       \
        mask, value, [](T a, T b) -> T { return combined; }); \
  }
UNCUDA_REDUCE(add, int, 0U + a + b)
UNCUDA_REDUCE(min, int, a < b ? a : b)
UNCUDA_REDUCE(max, int, a > b ? a : b)
UNCUDA_REDUCE(add, unsigned, a + b)
UNCUDA_REDUCE(min, unsigned, a < b ? a : b)
UNCUDA_REDUCE(max, unsigned, a > b ? a : b)
UNCUDA_REDUCE(and, unsigned, (a & b))
UNCUDA_REDUCE(or, unsigned, a | b)
UNCUDA_REDUCE(xor, unsigned, a ^ b)
#undef UNCUDA_REDUCE
