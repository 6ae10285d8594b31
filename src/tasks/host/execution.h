// The tasks of a DistWorker once they are submitted: running them, waiting for
// them, and giving them up. Only the submitter calls this.
#pragma once

#include <deque>

#include "tasks/host/pool.h"

namespace uncuda::tasks {

struct Execution {
  using Clock = std::chrono::steady_clock;

  static constexpr std::size_t kWindow = 16384;
  static constexpr std::chrono::milliseconds kCheckInterval{50};

  explicit Execution(WaitHooks given)
      : hooks(std::move(given)), runtime({1, kWindow, [this] { check(); }}) {}

  Pool& pool(WorkerType type) {
    return type == WorkerType::SUB ? subs : next_level;
  }

  bool poll() {
    const bool has_collected = subs.poll();
    return next_level.poll() || has_collected;
  }

  bool is_idle() {
    return runtime.oldest_unfinished() == runtime.next_id();
  }

  // Which mailbox a dead child served cannot always be told, nor what it left
  // half written, so a death is the end of the whole worker.
  void check_children();
  // Throws for an interruption too.
  void check();
  // No task that is waiting now will start.
  void cancel();

  template <typename Wait>
  void block(const Wait& wait) {
    if (hooks.around) {
      hooks.around(std::cref(wait));
    } else {
      wait();
    }
  }

  // For a wait in the middle of a graph, which cannot be taken up again.
  template <typename Wait>
  void block_or_cancel(const Wait& wait) {
    try {
      block(wait);
    } catch (...) {
      cancel();
      throw;
    }
  }

  // Stays awake while the tasks before `end` keep ending. Taking the children's
  // results here saves waking a thread for each.
  void attend_until(TaskId end);
  void wait_until_idle();
  // Throws what the earliest failed task threw.
  void wait_and_report();
  // The remains of a cancelled run must not affect the next.
  void settle();
  // Waits until the window can take one more task.
  void make_room();
  // Waits for the running tasks. Returns the interruption that ended the wait.
  std::exception_ptr wait_for_running();

  const WaitHooks hooks;
  Runtime runtime;
  Pool next_level{WorkerType::NEXT_LEVEL, runtime};
  Pool subs{WorkerType::SUB, runtime};
  // The one that called `init`.
  int process = 0;
  // Kept until their tasks have ended, and dropped by the submitter.
  std::deque<std::pair<TaskId, Owner>> owners;

  bool is_cancelled = false;
  bool was_interrupted = false;
  std::string death;
  Clock::time_point next_check;
};

}  // namespace uncuda::tasks
