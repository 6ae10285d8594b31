// Which tasks have failed or been cancelled since the last drain.
#pragma once

#include <uncuda/tasks/runtime.h>

#include <mutex>
#include <utility>
#include <vector>

namespace uncuda::tasks {

class Failures {
 public:
  static constexpr TaskId kNone = ~TaskId{0};

  // Cheap. While it is false, nothing else needs asking.
  bool any() const {
    return any_.load();
  }

  // A cancelled task has no error of its own.
  void add(TaskId id, const std::exception_ptr& error) {
    const std::lock_guard lock(mutex_);
    failed_.resize(std::max<std::size_t>(failed_.size(), id - base_ + 1));
    failed_[id - base_] = true;
    earliest_ = std::min(earliest_, id);
    if (error && id < error_from_) {
      error_ = error;
      error_from_ = id;
    }
    any_ = true;
  }

  void cancel_all(const std::exception_ptr& error) {
    const std::lock_guard lock(mutex_);
    error_ = error_ ? error_ : error;
    cancels_all_ = true;
    any_ = true;
  }

  bool cancels_all() const {
    return cancels_all_.load();
  }

  bool contains(TaskId id) {
    const std::lock_guard lock(mutex_);
    return id >= base_ && id - base_ < failed_.size() && failed_[id - base_];
  }

  TaskId earliest() {
    const std::lock_guard lock(mutex_);
    return earliest_;
  }

  // Starts afresh from task `next`, and returns the error to report, if any.
  std::exception_ptr reset(TaskId next) {
    const std::lock_guard lock(mutex_);
    base_ = next;
    failed_.clear();
    earliest_ = error_from_ = kNone;
    any_ = cancels_all_ = false;
    return std::exchange(error_, nullptr);
  }

 private:
  std::atomic<bool> any_ = false;
  std::atomic<bool> cancels_all_ = false;
  std::mutex mutex_;
  TaskId base_ = 1;
  std::vector<bool> failed_;
  TaskId earliest_ = kNone;
  TaskId error_from_ = kNone;
  std::exception_ptr error_;
};

}  // namespace uncuda::tasks
