// Reductions over part of a warp. Every thread gets the result.
#pragma once

#include "../cooperative_groups.h"

UNCUDA_BEGIN_BOTH_SIDES

namespace cooperative_groups {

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

template <typename T, typename Combine>
T reduce(const coalesced_group& group, T value, Combine combine) {
  return uncuda::kernels::fold_present(group.lanes(), value, combine);
}

template <unsigned kSize, typename Parent, typename T, typename Combine>
T reduce(
    const thread_block_tile<kSize, Parent>& tile, T value, Combine combine) {
  return uncuda::kernels::fold_groups(tile.lanes(), value, combine, kSize);
}

}  // namespace cooperative_groups

UNCUDA_END_BOTH_SIDES
