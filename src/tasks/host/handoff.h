// Spinning for a partner that may need this very processor.
#pragma once

#include <sched.h>

#include <atomic>

#include "tasks/spin.h"

namespace uncuda::tasks {

// Where a thread or process last ran. The kernel likes to wake one beside its
// waker, and then a plain spin only keeps it waiting. Always yielding would
// instead give whole time slices away to strangers.
class Whereabouts {
 public:
  void note() {
    cpu_.store(sched_getcpu(), std::memory_order_relaxed);
  }

  void give_way() const {
    if (cpu_.load(std::memory_order_relaxed) == sched_getcpu()) {
      sched_yield();
    }
  }

  template <typename Condition>
  bool spin_until(std::chrono::nanoseconds limit, Condition is_done) const {
    return tasks::spin_until(limit, [&] {
      if (!is_done()) {
        give_way();
      }
      return is_done();
    });
  }

 private:
  std::atomic<int> cpu_ = 0;
};

}  // namespace uncuda::tasks
