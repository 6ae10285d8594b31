// Prefix sums over part of a warp.
#pragma once

#include "reduce.h"

UNCUDA_BEGIN_BOTH_SIDES

namespace cooperative_groups {

template <typename Group, typename T, typename Combine = plus<T>>
T inclusive_scan(const Group& group, T value, Combine combine = {}) {
  for (unsigned step = 1; step < group.size(); step *= 2) {
    const T earlier = group.shfl_up(value, step);
    if (group.thread_rank() >= step) {
      value = combine(earlier, value);
    }
  }
  return value;
}

template <typename Group, typename T, typename Combine = plus<T>>
T exclusive_scan(const Group& group, T value, Combine combine = {}) {
  const T earlier = group.shfl_up(inclusive_scan(group, value, combine), 1);
  return group.thread_rank() == 0 ? T{} : earlier;
}

}  // namespace cooperative_groups

UNCUDA_END_BOTH_SIDES
