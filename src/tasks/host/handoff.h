// Spinning for a partner that may need this very processor.
#pragma once

#include <sched.h>

#include <algorithm>
#include <atomic>

#include "tasks/spin.h"
#include "tasks/system.h"

namespace uncuda::tasks {

// Where a thread or process last ran. The kernel likes to wake one beside its
// waker, and then a plain spin only keeps it waiting. Always yielding would
// instead give whole time slices away to strangers.
class Whereabouts {
 public:
  void note() {
    cpu_.store(current_processor(), std::memory_order_relaxed);
  }

  void give_way() const {
    using Clock = std::chrono::steady_clock;
    thread_local Clock::time_point resumes_at;
    if (cpu_.load(std::memory_order_relaxed) != current_processor()) {
      return;
    }
    if (const auto before = Clock::now(); before >= resumes_at) {
      sched_yield();
      // If a stranger had the processor, lose no more than a tenth that way.
      if (const auto away = Clock::now() - before; away > kTimeSlice) {
        resumes_at =
            before + 10 * std::min<Clock::duration>(away, 10 * kTimeSlice);
      }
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
  static constexpr std::chrono::microseconds kTimeSlice{700};

  std::atomic<int> cpu_ = 0;
};

}  // namespace uncuda::tasks
