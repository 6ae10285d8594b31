// Cooperative groups: the grid, the block, and parts of a block.
#pragma once

// As in CUDA, a .cpp file may include this, and gets nothing.
#ifdef __CUDACC__
#include "cooperative_groups/parts/groups.h"
#include "cooperative_groups/parts/tiles.h"

UNCUDA_BEGIN_BOTH_SIDES

namespace cooperative_groups {

template <typename Group>
void sync(const Group& group) {
  group.sync();
}
template <typename Group>
auto thread_rank(const Group& group) -> decltype(group.thread_rank()) {
  return group.thread_rank();
}
template <typename Group>
auto group_size(const Group& group) -> decltype(group.num_threads()) {
  return group.num_threads();
}

template <typename Group, typename Function, typename... Arguments>
void invoke_one(
    const Group& group, Function&& function, Arguments&&... arguments) {
  if (group.thread_rank() == 0) {
    function(static_cast<Arguments&&>(arguments)...);
  }
}

template <typename Group, typename Function, typename... Arguments>
auto invoke_one_broadcast(
    const Group& group, Function&& function, Arguments&&... arguments) {
  std::decay_t<decltype(function(static_cast<Arguments&&>(arguments)...))>
      result{};
  if (group.thread_rank() == 0) {
    result = function(static_cast<Arguments&&>(arguments)...);
  }
  return group.shfl(result, 0);
}

#define UNCUDA_OPERATION(name, result) \
  template <typename T>                \
  struct name {                        \
    T operator()(T a, T b) const {     \
      return result;                   \
    }                                  \
  };
UNCUDA_OPERATION(plus, a + b)
UNCUDA_OPERATION(less, (b < a) ? b : a)
UNCUDA_OPERATION(greater, (a < b) ? b : a)
UNCUDA_OPERATION(bit_and, (a & b))
UNCUDA_OPERATION(bit_or, a | b)
UNCUDA_OPERATION(bit_xor, a ^ b)
#undef UNCUDA_OPERATION

namespace details {

// For a `cuda::atomic` or `cuda::atomic_ref`. Returns its old value.
template <typename Atomic, typename T, typename Combine>
T combine_into(Atomic& target, T value, Combine combine) {
  T old = target.load();
  while (!target.compare_exchange_weak(old, combine(old, value))) {
  }
  return old;
}

}  // namespace details
}  // namespace cooperative_groups

UNCUDA_END_BOTH_SIDES
#endif
