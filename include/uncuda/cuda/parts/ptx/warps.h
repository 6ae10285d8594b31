// PTX's instructions that pass values between the lanes of a warp.
#pragma once

#include "../barriers.h"
#include "registers.h"

namespace uncuda::ptx {

// `bounds` has the last or first lane of a segment, and above it the mask of
// the bits that tell segments apart.
template <Modes kModes, typename Predicate>
U32 shuffle(U32 value, U32 operand, U32 bounds, U32 mask, Predicate& is_valid) {
  using kernels::Wait;
  const int lane = kernels::lane_id(), step = operand & 31,
            segment = bounds >> 8 & 31;
  const int limit = (lane & segment) | (bounds & 31 & ~segment);
  U32 other;
  if constexpr ((kModes & is::up_) != 0) {
    other = uncuda_wait(Wait::kShuffleUp, mask, value, step, 32);
    is_valid = lane - step >= limit;
  } else if constexpr ((kModes & is::down_) != 0) {
    other = uncuda_wait(Wait::kShuffleDown, mask, value, step, 32);
    is_valid = lane + step <= limit;
  } else if constexpr ((kModes & is::bfly_) != 0) {
    other = uncuda_wait(Wait::kShuffleXor, mask, value, step, 32);
    is_valid = (lane ^ step) <= limit;
  } else {
    const int source = (lane & segment) | (step & ~segment);
    other = uncuda_wait(Wait::kShuffle, mask, value, source, 32);
    is_valid = source <= limit;
  }
  return is_valid ? other : value;
}

template <typename T, typename Predicate>
U32 match_all(U32 mask, T value, Predicate& all_match) {
  int found = 0;
  const U32 lanes = __match_all_sync(mask, value, &found);
  all_match = found != 0;
  return lanes;
}

template <typename Predicate>
U32 elect(U32 mask, Predicate& is_leader) {
  const U32 leader = __builtin_ctz(__ballot_sync(mask, 1));
  is_leader = kernels::lane_id() == leader;
  return leader;
}

// Lets `use` read what each lane of the warp has given.
template <typename T, typename Use>
void with_all_lanes(T own, const Use& use) {
  UNCUDA_SHARED T by_rank[kernels::kMaxBlockThreads];
  by_rank[kernels::thread_rank()] = own;
  __syncwarp();
  use(by_rank + (kernels::thread_rank() & ~31U));
  __syncwarp();
}

// In a matrix of 8 x 8 halves, a lane has two that lie side by side. Each of 8
// lanes gives the address of a row.
template <Modes kModes>
U16* place_in(char* const* rows, int half) {
  const unsigned group = kernels::lane_id() / 4,
                 across = kernels::thread_rank() % 4 * 2 + half;
  return kModes & is::trans_ ? reinterpret_cast<U16*>(rows[across]) + group
                             : reinterpret_cast<U16*>(rows[group]) + across;
}
template <Modes kModes, typename... Registers>
void load_matrices(char* row, Registers&... to) {
  with_all_lanes(row, [&](char* const* rows) {
    ((to = *place_in<kModes>(rows, 0) | U32{*place_in<kModes>(rows, 1)} << 16,
      rows += 8),
     ...);
  });
}
template <Modes kModes, typename... Registers>
void store_matrices(char* row, Registers... from) {
  with_all_lanes(row, [&](char* const* rows) {
    ((*place_in<kModes>(rows, 0) = from,
      *place_in<kModes>(rows, 1) = from >> 16, rows += 8),
     ...);
  });
}
inline U32 transposed(U32 own) {
  with_all_lanes(own, [&own](const U32* all) {
    const unsigned group = kernels::lane_id() / 4, shift = group % 2 * 16;
    all += kernels::thread_rank() % 4 * 8 + group / 2;
    own = (all[0] >> shift & 0xFFFF) | all[4] >> shift << 16;
  });
  return own;
}

}  // namespace uncuda::ptx
