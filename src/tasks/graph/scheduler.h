// The threads that run a window's tasks, and when they join in or sleep.
#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "tasks/graph/failures.h"
#include "tasks/graph/window.h"

namespace uncuda::tasks {

class Scheduler {
 public:
  using Clock = std::chrono::steady_clock;

  Scheduler(Window& window, Failures& failures, unsigned workers);
  // Every task must have ended.
  ~Scheduler();

  unsigned workers() const {
    return static_cast<unsigned>(threads_.size());
  }

  // Hands over the tasks before `end`. There is no fence, which would stall the
  // submitter on every task; `sleep` makes up for that.
  void publish(TaskId end) {
    published_.store(end, std::memory_order_release);
    wake_if_unattended();
  }

  // Runs ready tasks, but stops once `goal`, if any, has ended. With
  // `may_leave`, it also stops at the deadline, or if they are so short that
  // another running thread does better alone.
  void work(
      TaskId goal, bool may_leave,
      Clock::time_point deadline = Clock::time_point::max());

  // Helps until `goal` has ended, or `patience` has run out.
  void work_until(TaskId goal, std::chrono::nanoseconds patience);

  void finish(TaskId id, const std::exception_ptr& error);

 private:
  void wake_if_unattended() {
    if (sleeping_.load(std::memory_order_relaxed) != 0 &&
        searching_.load(std::memory_order_relaxed) == 0) {
      wake_one();
    }
  }

  bool has_ended(TaskId goal) const {
    return goal != 0 && window_.has_ended(goal);
  }

  bool has_work() const;
  TaskId take(TaskId known_end);
  bool must_cancel(TaskId id);
  TaskId run(TaskId id);
  TaskId end(TaskId id);
  void enqueue(TaskId id);
  bool search(TaskId goal);
  void sleep();
  void wake_one();
  void serve();
  void stop();

  Window& window_;
  Failures& failures_;
  std::vector<std::thread> threads_;

  alignas(kCacheLine) std::atomic<TaskId> published_ = 1;

  // Written for every task that runs.
  alignas(kCacheLine) std::atomic<TaskId> next_ = 1;
  std::atomic<std::size_t> queued_ = 0;
  std::atomic<std::uint64_t> released_ = 0;

  alignas(kCacheLine) std::atomic<unsigned> working_ = 0;
  std::atomic<unsigned> searching_ = 0;

  // Read for every task, and seldom written.
  alignas(kCacheLine) std::atomic<unsigned> sleeping_ = 0;
  std::atomic<TaskId> awaited_ = 0;

  alignas(kCacheLine) std::mutex queue_mutex_;
  std::deque<TaskId> queue_;

  std::mutex sleep_mutex_;
  std::condition_variable worker_wakes_;
  std::condition_variable submitter_wakes_;
  unsigned wake_ups_ = 0;
  bool is_stopping_ = false;
};

}  // namespace uncuda::tasks
