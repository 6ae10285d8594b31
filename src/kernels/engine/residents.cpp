#include "kernels/engine/residents.h"

#include <uncuda/kernels/cooperation.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <deque>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

namespace uncuda::kernels {
namespace {

// Threads that are made as they are needed, and kept for a while.
class SpareThreads {
 public:
  // Never destroyed. A forked child has none of its threads, and gets another.
  static SpareThreads& get() {
    static std::atomic<SpareThreads*> shared = nullptr;
    SpareThreads* found = shared;
    if (found == nullptr || found->process_ != getpid()) {
      auto made = std::make_unique<SpareThreads>();
      if (shared.compare_exchange_strong(found, made.get())) {
        found = made.release();
      }
    }
    return *found;
  }

  // False if the system has no thread to give.
  bool start(std::function<void()> job) {
    const std::scoped_lock lock(mutex_);
    if (jobs_.size() >= idle_) {
      try {
        std::thread([this] { serve(); }).detach();
      } catch (const std::system_error&) {
        return false;
      }
      ++idle_;
    }
    jobs_.push_back(std::move(job));
    has_job_.notify_one();
    return true;
  }

 private:
  void serve() {
    constexpr std::chrono::seconds kKeptFor{2};
    std::unique_lock lock(mutex_);
    while (has_job_.wait_for(lock, kKeptFor, [&] { return !jobs_.empty(); })) {
      const std::function<void()> job = std::move(jobs_.front());
      jobs_.pop_front();
      --idle_;
      lock.unlock();
      job();
      lock.lock();
      ++idle_;
    }
    --idle_;
  }

  const pid_t process_ = getpid();
  std::mutex mutex_;
  std::condition_variable has_job_;
  std::deque<std::function<void()>> jobs_;
  std::size_t idle_ = 0;
};

class Residents;

// The block that this thread runs.
struct Residence {
  Residents* grid = nullptr;
  // It has waited, and so no longer counts as using a processor.
  bool is_replaced = false;
  // It starts afresh when another block ends, since the grid is then not stuck.
  std::optional<std::chrono::steady_clock::time_point> spins_since;
  std::uint64_t ended_before = 0;
};
thread_local Residence residence;

// It is never reported, since the other block's fault came first.
constexpr const char* kAbandoned = "another block failed";

// A fault jumps, so what may cause one returns its message, or else null.
class Residents : public std::enable_shared_from_this<Residents> {
 public:
  Residents(std::uint64_t blocks, bool is_cooperative, const RunOneBlock& run)
      : blocks_(blocks), is_cooperative_(is_cooperative), run_(run) {}

  bool is_cooperative() const {
    return is_cooperative_;
  }
  bool has_failed() const {
    return has_failed_;
  }
  std::uint64_t ended() const {
    return ended_;
  }

  std::optional<Fault> run_all() {
    std::unique_lock lock(mutex_);
    use_all_processors();
    work(lock);
    has_ended_.wait(lock, [this] {
      return ended_ == started_ && (started_ == blocks_ || has_failed_);
    });
    return std::move(fault_);
  }

  // Has another thread take the place of the caller, whose block waits. If that
  // is not at the grid's barrier, a block that still works may be all it needs.
  const char* step_aside() {
    // More than any GPU holds, where such a grid would never end either.
    constexpr std::uint64_t kMostSpinning = 5000;
    const std::scoped_lock lock(mutex_);
    if (std::exchange(residence.is_replaced, true)) {
      return nullptr;
    }
    --working_;
    const bool is_needed =
        started_ < blocks_ &&
        (is_cooperative_ ||
         (working_ == 0 && started_ - ended_ < kMostSpinning));
    if (is_needed) {
      use_all_processors();
    }
    return is_needed && working_ == 0
               ? "the system has too few threads for the blocks that wait for "
                 "each other; launch fewer blocks"
               : nullptr;
  }

  unsigned arrive() {
    const std::scoped_lock lock(mutex_);
    const unsigned phase = phase_;
    if (++arrived_ == blocks_) {
      arrived_ = waiting_ = 0;
      ++phase_;
      can_go_on_.notify_all();
    }
    return phase;
  }

  const char* await(unsigned phase) {
    std::unique_lock lock(mutex_);
    waiting_ += phase == phase_ ? 1 : 0;
    can_go_on_.wait(
        lock, [&] { return phase != phase_ || has_failed_ || is_stuck(); });
    if (phase != phase_) {
      return nullptr;
    }
    return has_failed_ ? kAbandoned
                       : "the grid's barrier can never complete, since the "
                         "first thread of a block has ended without it";
  }

 private:
  bool is_stuck() const {
    return waiting_ + ended_ >= blocks_;
  }

  void use_all_processors() {
    while (working_ < std::min<std::uint64_t>(processors_, blocks_) &&
           add_thread()) {
    }
  }

  bool add_thread() {
    const bool is_added =
        SpareThreads::get().start([self = shared_from_this()] {
          std::unique_lock lock(self->mutex_);
          self->work(lock);
        });
    working_ += is_added ? 1 : 0;
    return is_added;
  }

  void work(std::unique_lock<std::mutex>& lock) {
    while (started_ < blocks_ && !has_failed_ && working_ <= processors_) {
      const std::uint64_t rank = started_++;
      residence = {this, false, {}};
      lock.unlock();
      std::optional<Fault> found = run_(rank);
      lock.lock();
      working_ += std::exchange(residence, {}).is_replaced ? 1 : 0;
      ++ended_;
      if (found && !has_failed_.exchange(true)) {
        fault_ = std::move(found);
      }
      if (has_failed_ || is_stuck()) {
        can_go_on_.notify_all();
      }
    }
    --working_;
    if (ended_ == started_) {
      has_ended_.notify_one();
    }
  }

  const std::uint64_t blocks_;
  const bool is_cooperative_;
  // A thread that comes after the launch has ended does not touch it.
  const RunOneBlock& run_;
  const unsigned processors_ = processor_count();

  std::mutex mutex_;
  std::condition_variable can_go_on_, has_ended_;
  // Threads that have not stepped aside, with the one that launched.
  unsigned working_ = 1;
  std::uint64_t started_ = 0;
  std::atomic<std::uint64_t> ended_ = 0;
  // Blocks at the barrier, which has been passed `phase_` times.
  std::uint64_t arrived_ = 0, waiting_ = 0;
  unsigned phase_ = 0;
  std::atomic<bool> has_failed_ = false;
  std::optional<Fault> fault_;
};

void fault_if(const char* message) {
  if (message != nullptr) {
    fault(message);
  }
}

// Another thread of the host may yet set the flag, so the launch goes on.
void tell_if_long(std::chrono::steady_clock::duration spinning) {
  static std::atomic_flag has_told;
  if (spinning > std::chrono::seconds(5) && !has_told.test_and_set()) {
    std::fputs(
        "uncuda: a kernel has long been waiting for a flag. A launch ends "
        "before its call returns, so if the same thread of the host, or a "
        "later launch, is to set the flag, it never will; do that from "
        "another thread\n",
        stderr);
  }
}

Residents& cooperating_grid() {
  if (!is_in_cooperative_launch()) {
    fault(
        "it synchronises its grid, so it must be launched with "
        "cudaLaunchCooperativeKernel");
  }
  return *residence.grid;
}

}  // namespace

std::optional<Fault> run_resident(
    std::uint64_t blocks, bool is_cooperative, const RunOneBlock& run) {
  return std::make_shared<Residents>(blocks, is_cooperative, run)->run_all();
}

void note_spinning() {
  // A lock is usually free again before this.
  constexpr std::chrono::microseconds kPatience{500};
  if (residence.grid == nullptr) {
    return;
  }
  fault_if(residence.grid->has_failed() ? kAbandoned : nullptr);
  const auto now = std::chrono::steady_clock::now();
  if (const std::uint64_t ended = residence.grid->ended();
      !residence.spins_since || ended != residence.ended_before) {
    residence.spins_since = now;
    residence.ended_before = ended;
  }
  if (residence.is_replaced) {
    tell_if_long(now - *residence.spins_since);
    std::this_thread::yield();
  } else if (now - *residence.spins_since > kPatience) {
    fault_if(residence.grid->step_aside());
  }
}

bool is_in_cooperative_launch() {
  return residence.grid != nullptr && residence.grid->is_cooperative();
}

unsigned arrive_at_grid_barrier() {
  return cooperating_grid().arrive();
}

void await_grid_barrier(unsigned phase) {
  fault_if(cooperating_grid().step_aside());
  fault_if(cooperating_grid().await(phase));
}

}  // namespace uncuda::kernels
