#include "tasks/graph/scheduler.h"

#include "tasks/spin.h"

namespace uncuda::tasks {
namespace {

using namespace std::chrono_literals;

// Tasks shorter than this cost more to share between cores than to run.
constexpr auto kShortTask = 300ns;
constexpr unsigned kTasksPerSample = 32;
// Looking at a cache line takes it from its writer, so look seldom.
constexpr auto kGlance = 1500ns;
constexpr auto kStayAway = 10us;

}  // namespace

Scheduler::Scheduler(Window& window, Failures& failures, unsigned workers)
    : window_(window), failures_(failures) {
  try {
    while (threads_.size() < workers) {
      threads_.emplace_back(&Scheduler::serve, this);
    }
  } catch (...) {
    stop();
    throw;
  }
}

Scheduler::~Scheduler() {
  stop();
}

void Scheduler::stop() {
  {
    const std::lock_guard lock(sleep_mutex_);
    is_stopping_ = true;
  }
  worker_wakes_.notify_all();
  for (std::thread& thread : threads_) {
    thread.join();
  }
  // A thread that has ended the last deferred task may still be in `finish`.
  while (working_ != 0) {
    std::this_thread::yield();
  }
}

bool Scheduler::has_work() const {
  return queued_ != 0 || next_ < published_;
}

inline TaskId Scheduler::take(TaskId known_end) {
  while (true) {
    if (queued_.load() != 0) {
      const std::lock_guard lock(queue_mutex_);
      if (!queue_.empty()) {
        const TaskId id = queue_.front();
        queue_.pop_front();
        --queued_;
        return id;
      }
    }
    TaskId id = next_.load(std::memory_order_relaxed);
    if (id >= known_end) {
      return 0;
    }
    if (next_.compare_exchange_weak(id, id + 1) &&
        window_.is_ready_or_park(id)) {
      return id;
    }
  }
}

bool Scheduler::must_cancel(TaskId id) {
  const Task& task = window_.task(id);
  bool is_doomed = task.is_doomed != 0 || failures_.cancels_all();
  for (std::size_t at = 0; at < task.count && !is_doomed; ++at) {
    is_doomed = failures_.contains(window_.predecessor(id, at));
  }
  return is_doomed;
}

// Returns a task that this has made ready, or 0.
inline TaskId Scheduler::run(TaskId id) {
  // Copied: once a deferred task has started, its slot may be reused.
  detail::Function function = window_.task(id).function;
  const bool is_borrowed = window_.task(id).is_borrowed != 0;
  bool goes_on = false;
  if (failures_.any() && must_cancel(id)) {
    failures_.add(id, nullptr);
  } else {
    try {
      function(id);
      goes_on = function.is_deferred();
    } catch (...) {
      failures_.add(id, std::current_exception());
    }
  }
  if (!is_borrowed) {
    function.destroy();
  }
  return goes_on ? 0 : end(id);
}

inline TaskId Scheduler::end(TaskId id) {
  TaskId waiter = window_.end(id);
  if (awaited_.load() == id) {
    const std::lock_guard lock(sleep_mutex_);
    submitter_wakes_.notify_one();
  }
  // The list has the latest first.
  TaskId earliest = 0;
  while (waiter != 0) {
    auto& next = window_.task(waiter).next_waiter;
    earliest = std::exchange(waiter, std::exchange(next, earliest));
  }
  TaskId kept = 0;
  while (earliest != 0) {
    waiter = std::exchange(earliest, window_.task(earliest).next_waiter);
    if (window_.is_ready_or_park(waiter)) {
      // Only a hint of progress, so a lost update is harmless.
      released_.store(
          released_.load(std::memory_order_relaxed) + 1,
          std::memory_order_relaxed);
      if (kept == 0) {
        kept = waiter;
      } else {
        enqueue(waiter);
      }
    }
  }
  return kept;
}

void Scheduler::enqueue(TaskId id) {
  {
    const std::lock_guard lock(queue_mutex_);
    queue_.push_back(id);
    ++queued_;
  }
  wake_if_unattended();
  if (awaited_.load() != 0) {
    const std::lock_guard lock(sleep_mutex_);
    submitter_wakes_.notify_one();
  }
}

void Scheduler::work(TaskId goal, bool may_leave, Clock::time_point deadline) {
  ++working_;
  const TaskId known_end = published_.load();
  auto sampled_at = may_leave ? Clock::now() : Clock::time_point();
  TaskId id = take(known_end);
  if (has_work()) {
    wake_if_unattended();
  }
  // Reading the clock costs as much as a short task.
  unsigned sample = goal != 0 ? 1 : kTasksPerSample;
  for (unsigned count = 1; id != 0; ++count) {
    id = run(id);
    bool leaves = has_ended(goal);
    if (may_leave && count == sample) {
      const auto since = std::exchange(sampled_at, Clock::now());
      const bool are_short = sampled_at - since < count * kShortTask;
      leaves = leaves || sampled_at > deadline ||
               (are_short && count == kTasksPerSample && working_ > 1);
      sample = are_short || goal == 0 ? kTasksPerSample : 1;
      count = 0;
    }
    if (leaves) {
      if (id != 0) {
        enqueue(id);
      }
      break;
    }
    id = id != 0 ? id : take(known_end);
  }
  --working_;
}

void Scheduler::finish(TaskId id, const std::exception_ptr& error) {
  ++working_;
  if (error) {
    failures_.add(id, error);
  }
  // Other tasks may be long, and the caller has its own work.
  for (TaskId next = end(id); next != 0; next = run(next)) {
    if (!window_.task(next).function.is_deferred()) {
      enqueue(next);
      break;
    }
  }
  if (threads_.empty()) {
    work(0, false);
  }
  --working_;
}

// Spins until there is work worth joining in, or `goal` has ended. False if
// nothing has happened for a while.
bool Scheduler::search(TaskId goal) {
  auto deadline = Clock::now() + kSpinBeforeSleep;
  while (!has_ended(goal)) {
    if (has_work() && working_ == 0) {
      return true;
    }
    const bool had_work = has_work();
    const auto before = next_ + released_;
    spin_until(kGlance, [&] { return has_ended(goal); });
    if (had_work && has_work()) {
      if (next_ + released_ - before < std::uint64_t{kGlance / kShortTask}) {
        return true;
      }
      spin_until(kStayAway, [&] { return has_ended(goal); });
      deadline = Clock::now() + kSpinBeforeSleep;
    } else if (Clock::now() > deadline) {
      return false;
    }
  }
  return true;
}

void Scheduler::work_until(TaskId goal, std::chrono::nanoseconds patience) {
  const auto deadline = Clock::now() + patience;
  while (!has_ended(goal) && Clock::now() <= deadline) {
    if (!search(goal)) {
      std::unique_lock lock(sleep_mutex_);
      awaited_ = goal;
      submitter_wakes_.wait_until(
          lock, deadline, [&] { return has_ended(goal) || has_work(); });
      awaited_ = 0;
    } else if (!has_ended(goal)) {
      work(goal, true, deadline);
    }
  }
}

// The waker counts the woken thread as searching, so that it wakes only one.
void Scheduler::wake_one() {
  const std::lock_guard lock(sleep_mutex_);
  if (sleeping_ != 0) {
    --sleeping_;
    ++searching_;
    ++wake_ups_;
    worker_wakes_.notify_one();
  }
}

void Scheduler::sleep() {
  std::unique_lock lock(sleep_mutex_);
  ++sleeping_;
  --searching_;
  const auto is_woken = [&] { return wake_ups_ != 0 || is_stopping_; };
  // A task published just now may have missed us. It shows on a second look.
  if (!has_work() && !worker_wakes_.wait_for(lock, 1ms, is_woken) &&
      !has_work()) {
    worker_wakes_.wait(lock, is_woken);
  }
  if (wake_ups_ != 0) {
    --wake_ups_;
  } else {
    --sleeping_;
    ++searching_;
  }
}

void Scheduler::serve() {
  ++searching_;
  while (true) {
    if (search(0)) {
      --searching_;
      work(0, true);
      ++searching_;
      // Lets tasks gather, rather than chase the submitter's cache lines.
      spin_until(kGlance, [] { return false; });
      continue;
    }
    sleep();
    const std::lock_guard lock(sleep_mutex_);
    if (is_stopping_) {
      return;
    }
  }
}

}  // namespace uncuda::tasks
