// Threads for kernels that must run at the same time, because they may wait for
// each other. It grows to the largest need, and its threads sleep when idle.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace uncuda::tasks::cpu {

class Crew {
 public:
  ~Crew() {
    {
      const std::lock_guard lock(mutex_);
      is_stopping_ = true;
    }
    posted_.notify_all();
    for (std::thread& thread : threads_) {
      thread.join();
    }
  }

  // Calls `member(index)` for each index below `count`, and `while_waiting` now
  // and then. Neither may throw.
  void run(
      int count, const std::function<void(int)>& member,
      const std::function<void()>& while_waiting) {
    Job job{member, count - 1};
    std::unique_lock lock(mutex_);
    while (threads_.size() < busy_ + count - 1) {
      threads_.emplace_back(&Crew::serve, this);
    }
    busy_ += count - 1;
    for (int index = 1; index < count; ++index) {
      parts_.emplace_back(&job, index);
      posted_.notify_one();
    }
    lock.unlock();
    member(0);
    lock.lock();
    while (!ended_.wait_for(lock, std::chrono::milliseconds(50), [&] {
      return job.unfinished == 0;
    })) {
      lock.unlock();
      while_waiting();
      lock.lock();
    }
  }

 private:
  struct Job {
    const std::function<void(int)>& member;
    int unfinished;
  };

  void serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      posted_.wait(lock, [&] { return is_stopping_ || !parts_.empty(); });
      if (is_stopping_) {
        return;
      }
      const auto [job, index] = parts_.back();
      parts_.pop_back();
      lock.unlock();
      job->member(index);
      lock.lock();
      --busy_;
      if (--job->unfinished == 0) {
        ended_.notify_all();
      }
    }
  }

  std::mutex mutex_;
  std::condition_variable posted_;
  std::condition_variable ended_;
  std::vector<std::pair<Job*, int>> parts_;
  std::vector<std::thread> threads_;
  std::size_t busy_ = 0;
  bool is_stopping_ = false;
};

}  // namespace uncuda::tasks::cpu
