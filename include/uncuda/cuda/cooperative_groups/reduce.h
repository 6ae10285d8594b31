// Reductions over a tile, or over some lanes of a warp.
#pragma once

#include "../cooperative_groups.h"

#ifdef __CUDACC__
UNCUDA_BEGIN_BOTH_SIDES

namespace cooperative_groups {

template <typename T, typename Combine>
T reduce(const coalesced_group& group, T value, Combine combine) {
  return uncuda::kernels::fold_present(group.lanes(), value, combine);
}

template <unsigned kSize, typename Parent, typename T, typename Combine>
T reduce(
    const thread_block_tile<kSize, Parent>& tile, T value, Combine combine) {
  if constexpr (kSize > warpSize) {
    return tile.fold(value, combine);
  } else {
    return uncuda::kernels::fold_groups(tile.lanes(), value, combine, kSize);
  }
}

template <typename Group, typename Atomic, typename T, typename Combine>
void reduce_update_async(
    const Group& group, Atomic&& target, T value, Combine combine) {
  value = cooperative_groups::reduce(group, value, combine);
  if (group.thread_rank() == 0) {
    details::combine_into(target, value, combine);
  }
}

// The target is an atomic or a pointer.
template <typename Group, typename Target, typename T, typename Combine>
void reduce_store_async(
    const Group& group, Target&& target, T value, Combine combine) {
  value = cooperative_groups::reduce(group, value, combine);
  if (group.thread_rank() == 0) {
    if constexpr (std::is_pointer_v<std::decay_t<Target>>) {
      *target = value;
    } else {
      target.store(value);
    }
  }
}

}  // namespace cooperative_groups

UNCUDA_END_BOTH_SIDES
#endif
