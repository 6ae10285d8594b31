// The ring of tasks that have been submitted and not yet retired.
//
// The order of submission is a valid order of execution, so threads just claim
// the next task. One that is not ready joins the list of one unfinished
// predecessor, and is looked at again when that ends. Thus no edge is ever
// allocated, and a task that is ready costs two atomic operations.
#pragma once

#include <uncuda/tasks/runtime.h>

#include <array>
#include <bit>
#include <vector>

namespace uncuda::tasks {

inline constexpr std::size_t kCacheLine = 64;

struct alignas(kCacheLine) Task {
  detail::Function function;
  // The next in the list that this task waits in, or 0.
  TaskId next_waiter = 0;
  // Predecessors, as distances back. `checked` of them are known to have ended.
  std::uint32_t count = 0;
  std::uint32_t checked : 30 = 0;
  std::uint32_t is_doomed : 1 = 0;
  // A replayed task's function belongs to its graph.
  std::uint32_t is_borrowed : 1 = 0;
  std::array<std::uint32_t, 4> nearest{};
};

class Window {
 public:
  explicit Window(std::size_t size)
      : size_(std::bit_ceil(size)),
        tasks_(size_),
        further_(size_),
        states_(size_) {}

  std::size_t size() const {
    return size_;
  }

  Task& task(TaskId id) {
    return tasks_[slot(id)];
  }

  void add_predecessor(TaskId id, TaskId predecessor) {
    Task& own = task(id);
    const auto distance = static_cast<std::uint32_t>(id - predecessor);
    if (own.count < own.nearest.size()) {
      own.nearest[own.count] = distance;
    } else {
      further_[slot(id)].resize(own.count - own.nearest.size());
      further_[slot(id)].push_back(distance);
    }
    ++own.count;
  }

  TaskId predecessor(TaskId id, std::size_t index) {
    const auto& nearest = task(id).nearest;
    return id - (index < nearest.size()
                     ? nearest[index]
                     : further_[slot(id)][index - nearest.size()]);
  }

  bool has_ended(TaskId id) const {
    return shows_ended(states_[slot(id)].load(), id);
  }

  // False if the task now waits in a list, and is no longer the caller's.
  bool is_ready_or_park(TaskId id) {
    Task& own = task(id);
    for (std::uint32_t at = own.checked; at < own.count; ++at) {
      const TaskId awaited = predecessor(id, at);
      auto& state = states_[slot(awaited)];
      for (auto seen = state.load(); !shows_ended(seen, awaited);) {
        own.checked = at + 1;
        own.next_waiter = first_waiter(seen);
        if (state.compare_exchange_weak(seen, (id << 1) | kWaiter)) {
          return false;
        }
      }
    }
    return true;
  }

  // Returns the first task of its list, or 0. The slot may be reused at once.
  TaskId end(TaskId id) {
    return first_waiter(states_[slot(id)].exchange(id << 1));
  }

 private:
  // A slot's state is the last task that ended in it, or else the head of its
  // present task's list. So it needs no reset when the slot is reused.
  static constexpr std::uint64_t kWaiter = 1;

  static TaskId first_waiter(std::uint64_t state) {
    return (state & kWaiter) != 0 ? state >> 1 : 0;
  }

  // A waiter is less than a window after the task that it waits for.
  bool shows_ended(std::uint64_t state, TaskId id) const {
    return (state >> 1) >= ((state & kWaiter) != 0 ? id + size_ : id);
  }

  std::size_t slot(TaskId id) const {
    return id & (size_ - 1);
  }

  const std::size_t size_;
  std::vector<Task> tasks_;
  std::vector<std::vector<std::uint32_t>> further_;
  std::vector<std::atomic<std::uint64_t>> states_;
};

}  // namespace uncuda::tasks
