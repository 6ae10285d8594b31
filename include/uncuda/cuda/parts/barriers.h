// The intrinsics that make a thread wait for its block or its warp.
#pragma once

#include <uncuda/kernels/engine.h>
#include <uncuda/kernels/waits.h>

#include "bits.h"

namespace uncuda::kernels {

// Of any size, a word at a time.
template <Wait kKind, typename T>
T shuffle(unsigned mask, T value, unsigned operand, unsigned width) {
  struct Words {
    unsigned all[(sizeof(T) + 3) / 4];  // NOLINT(modernize-avoid-c-arrays)
  };
  auto words = copy_bits<Words>(value);
  for (unsigned& word : words.all) {
    word = uncuda_wait(kKind, mask, word, operand, width);
  }
  std::memcpy(static_cast<void*>(&value), &words, sizeof value);
  return value;
}

// Over each group of `width` lanes, all of which must take part.
template <typename T, typename Combine>
T fold_groups(unsigned mask, T value, Combine combine, unsigned width) {
  for (unsigned step = width / 2; step != 0; step /= 2) {
    value =
        combine(value, shuffle<Wait::kShuffleXor>(mask, value, step, width));
  }
  return value;
}

// Over the lanes that are `present`, all of which must take part. The loop has
// no fixed length, so that it is not unrolled, and a lone lane does not wait.
template <typename T, typename Combine>
T fold_present(unsigned present, T value, Combine combine) {
  const unsigned count = __builtin_popcount(present);
  // The lowest of these is `step` places above the caller.
  unsigned above = present & (~1U << lane_id());
  for (unsigned step = 1; count > 1 && step < 2 * count; step *= 2) {
    // The last turn hands out the lowest lane's result.
    const bool is_last = step >= count;
    const T other = shuffle<Wait::kShuffle>(
        present, value, __builtin_ctz(is_last ? present : above | 1U << 31),
        warpSize);
    if (is_last) {
      value = other;
    } else if (above != 0) {
      value = combine(value, other);
    }
    for (unsigned passed = 0; passed < step; ++passed) {
      above &= above - 1;
    }
  }
  return value;
}

// Folds the values of the lanes that take part.
template <typename T, typename Combine>
T fold_lanes(unsigned mask, T value, Combine combine) {
  const unsigned present = uncuda_wait(Wait::kBallot, mask, 1);
  return present == ~0U ? fold_groups(~0U, value, combine, warpSize)
                        : fold_present(present, value, combine);
}

}  // namespace uncuda::kernels

inline void __syncthreads() {
  uncuda_wait(uncuda::kernels::Wait::kBarrier);
}
inline int __syncthreads_count(int vote) {
  return uncuda_wait(uncuda::kernels::Wait::kCount, 0, vote);
}
inline int __syncthreads_or(int vote) {
  return __syncthreads_count(vote) != 0;
}
inline int __syncthreads_and(int vote) {
  return __syncthreads_count(vote == 0) == 0;
}
inline void __syncwarp(unsigned mask = ~0U) {
  uncuda_wait(uncuda::kernels::Wait::kWarpBarrier, mask);
}
// The caller's line tells the branches of a divergent warp apart.
inline unsigned __activemask(int site = __builtin_LINE()) {
  return uncuda_wait(uncuda::kernels::Wait::kConverge, site);
}

inline unsigned __ballot_sync(unsigned mask, int vote) {
  return uncuda_wait(uncuda::kernels::Wait::kBallot, mask, vote);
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
  const unsigned low = uncuda_wait(Wait::kMatch, mask, bits);
  return sizeof(T) > 4 ? low & uncuda_wait(Wait::kMatch, mask, bits >> 32)
                       : low;
}

template <typename T>
unsigned __match_all_sync(unsigned mask, T value, int* all_match) {
  const unsigned present = __ballot_sync(mask, 1);
  *all_match = __match_any_sync(mask, value) == present;
  return *all_match != 0 ? mask : 0;
}

inline int __uni_sync(unsigned mask, int vote) {
  int all_match = 0;
  __match_all_sync(mask, vote != 0, &all_match);
  return all_match;
}

#define UNCUDA_SHUFFLE(name, kind, Operand)                               \
  template <typename T>                                                   \
  T name(unsigned mask, T value, Operand operand, int width = warpSize) { \
    using namespace uncuda::kernels;                                      \
    return shuffle<Wait::kind>(mask, value, operand, width);              \
  }
UNCUDA_SHUFFLE(__shfl_sync, kShuffle, int)
UNCUDA_SHUFFLE(__shfl_up_sync, kShuffleUp, unsigned)
UNCUDA_SHUFFLE(__shfl_down_sync, kShuffleDown, unsigned)
UNCUDA_SHUFFLE(__shfl_xor_sync, kShuffleXor, int)
#undef UNCUDA_SHUFFLE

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
