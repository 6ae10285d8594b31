// Prefix sums over a tile, or over some lanes of a warp.
#pragma once

#include "../cooperative_groups.h"

#ifdef __CUDACC__
UNCUDA_BEGIN_BOTH_SIDES

namespace cooperative_groups {
namespace details {

template <typename T>
struct Scanned {
  T inclusive;
  // It means nothing in the first thread.
  T exclusive;
};

// As in CUDA, the later value is the first operand.
template <typename Group, typename T, typename Combine>
Scanned<T> scan(const Group& group, T value, Combine combine) {
  if constexpr (std::is_base_of_v<coalesced_group, Group>) {
    for (unsigned step = 1; step < group.size(); step *= 2) {
      const T earlier = group.shfl_up(value, step);
      if (group.thread_rank() >= step) {
        value = combine(value, earlier);
      }
    }
    return {value, group.shfl_up(value, 1)};
  } else {
    const auto warp = tiled_partition<warpSize>(group);
    const Scanned<T> own = details::scan(warp, value, combine);
    const T before =
        group.from_warps(own.inclusive, warpSize - 1, [&](const T* totals) {
          T sum = totals[0];
          for (unsigned at = 1; at < warp.meta_group_rank(); ++at) {
            sum = combine(totals[at], sum);
          }
          return sum;
        });
    if (warp.meta_group_rank() == 0) {
      return own;
    }
    return {
        combine(own.inclusive, before),
        warp.thread_rank() == 0 ? before : combine(own.exclusive, before)};
  }
}

// Adds the group's total to the target, and gives all threads its old value.
template <typename Group, typename Atomic, typename T, typename Combine>
T add_total(const Group& group, Atomic& target, T inclusive, Combine combine) {
  const unsigned last = group.size() - 1;
  if (group.thread_rank() == last) {
    inclusive = combine_into(target, inclusive, combine);
  }
  return group.shfl(inclusive, last);
}

}  // namespace details

template <typename Group, typename T, typename Combine = plus<T>>
T inclusive_scan(const Group& group, T value, Combine combine = {}) {
  return details::scan(group, value, combine).inclusive;
}

template <typename Group, typename T, typename Combine = plus<T>>
T exclusive_scan(const Group& group, T value, Combine combine = {}) {
  const T earlier = details::scan(group, value, combine).exclusive;
  return group.thread_rank() == 0 ? T{} : earlier;
}

template <
    typename Group, typename Atomic, typename T, typename Combine = plus<T>>
T inclusive_scan_update(
    const Group& group, Atomic&& target, T value, Combine combine = {}) {
  value = details::scan(group, value, combine).inclusive;
  return combine(details::add_total(group, target, value, combine), value);
}

template <
    typename Group, typename Atomic, typename T, typename Combine = plus<T>>
T exclusive_scan_update(
    const Group& group, Atomic&& target, T value, Combine combine = {}) {
  const auto own = details::scan(group, value, combine);
  const T old = details::add_total(group, target, own.inclusive, combine);
  return group.thread_rank() == 0 ? old : combine(old, own.exclusive);
}

}  // namespace cooperative_groups

UNCUDA_END_BOTH_SIDES
#endif
