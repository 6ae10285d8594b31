// A group's copies. Its first thread makes each at once.
#pragma once

#include "../cooperative_groups.h"

#ifdef __CUDACC__
UNCUDA_BEGIN_BOTH_SIDES

namespace cooperative_groups {

template <typename Group, typename T, typename Size>
void memcpy_async(const Group& group, T* to, const T* from, const Size& bytes) {
  if (group.thread_rank() == 0) {
    __builtin_memcpy(static_cast<void*>(to), from, static_cast<size_t>(bytes));
  }
}

// The sizes count elements, and the lesser is copied.
template <typename Group, typename T, typename Room, typename Count>
void memcpy_async(
    const Group& group, T* to, const Room& room, const T* from,
    const Count& count) {
  const auto most = static_cast<size_t>(room);
  const auto given = static_cast<size_t>(count);
  cooperative_groups::memcpy_async(
      group, to, from, (given < most ? given : most) * sizeof(T));
}

template <typename Group>
void wait(const Group& group) {
  group.sync();
}

template <unsigned kStage, typename Group>
void wait_prior(const Group& group) {
  group.sync();
}

}  // namespace cooperative_groups

UNCUDA_END_BOTH_SIDES
#endif
