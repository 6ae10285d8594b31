// What happens before what, among the threads of one launch.
//
// Each block takes its times from one counter for the process, so a time names
// its block. A block's time advances at its barriers and its warps' functions.
#pragma once

#include <uncuda/kernels/engine.h>

#include <array>
#include <deque>
#include <mutex>
#include <vector>

#include "checks/shadow.h"

namespace uncuda::checks {

// A watched kernel counts its own waits, so that a wait needs no call. This has
// the thread's rank, the functions of its whole warp since the last barrier,
// and a hash of all the barriers that it has passed.
struct Progress {
  static constexpr unsigned kStepsAt = Entry::kRankBits;
  static constexpr unsigned kBarriersAt = 32;

  unsigned rank() const {
    return bits % (1U << kStepsAt);
  }
  std::uint64_t waits() const {
    return bits >> kStepsAt;
  }
  std::uint32_t barriers() const {
    return bits >> kBarriersAt;
  }

  std::uint64_t bits;
};

// The blocks of a launch. Any thread may use it.
class BlockLog {
 public:
  struct Block {
    uint3 index;
    // What it did before this time, it has released.
    std::atomic<std::uint64_t> released_at{0};
  };

  // One thread of the host adds to it, so that its lock is seldom contended.
  class alignas(128) Part {
   public:
    Block& add(uint3 index);
    // The first of `count` times, which are later than any that it gave before.
    std::uint64_t take_times(Block& block, std::uint64_t count);
    // Its next times will be later than those of all parts.
    void drop_spare_times() {
      spare_ = spare_end_;
    }

   private:
    friend BlockLog;
    struct Times {
      std::uint64_t begin, end;
      const Block* block;
    };

    std::mutex mutex_;
    std::deque<Block> blocks_;
    std::vector<Times> times_;
    std::uint64_t spare_ = 0, spare_end_ = 0;
  };

  BlockLog();

  Part& add_part();
  const Block& block_at(std::uint64_t time);

  // Entries before it are of earlier launches.
  const std::uint64_t start;

 private:
  std::mutex mutex_;
  std::deque<Part> parts_;
};

// The block that one thread of the host is running.
class ThreadOrder {
 public:
  explicit ThreadOrder(BlockLog& log) : log_(log), part_(log.add_part()) {}

  void begin_block(uint3 index);

  std::uint64_t time_of(Progress thread) {
    Warp& warp = warps_[thread.rank() / warpSize];
    if (warp.waits != thread.waits()) [[unlikely]] {
      catch_up(warp, thread);
    }
    return warp.time;
  }

  // A quick test, which misses the rarer ways of being ordered.
  bool plainly_precedes(Entry earlier, unsigned rank, bool is_shared) const {
    const std::uint64_t time = earlier.time();
    return time < (is_shared ? barrier_ : grid_barrier_) ||
           (time >= times_begin_ && time <= now_ &&
            (time < barrier_ || earlier.rank() == rank));
  }
  // The times of that test, as the least entries that have them.
  struct Horizon {
    std::int64_t floor, own_begin, own_end, barrier;
  };
  Horizon horizon(bool is_shared) const {
    return {
        first_entry(is_shared ? barrier_ : grid_barrier_),
        first_entry(times_begin_), first_entry(now_ + 1),
        first_entry(barrier_)};
  }
  bool precedes(Entry earlier, unsigned rank, bool is_shared) const;
  bool is_of_earlier_block(Entry shared) const {
    return shared.time() < block_start_;
  }

  // These err towards order, since they do not say who else takes part.
  void pass_partial_warp_barrier(Progress thread);
  void pass_partial_barrier();
  void pass_grid_barrier();
  void release();
  void acquire() {
    has_acquired_ = true;
  }

  uint3 index() const {
    return block_->index;
  }

 private:
  struct Warp {
    std::uint64_t waits;
    std::uint64_t time;
    // When all its lanes last met.
    std::uint64_t met_at;
  };

  static std::int64_t first_entry(std::uint64_t time) {
    return static_cast<std::int64_t>(time << Entry::kTimeAt);
  }
  void catch_up(Warp& warp, Progress thread);
  std::uint64_t tick();
  void tick_for_all();

  BlockLog& log_;
  BlockLog::Part& part_;
  BlockLog::Block* block_ = nullptr;
  // The block's latest range of times, and its earlier ones.
  std::uint64_t times_begin_ = 0, times_end_ = 0, now_ = 0;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> earlier_times_;
  std::uint64_t block_start_ = 0, barrier_ = 0, grid_barrier_ = 0;
  std::uint32_t barriers_ = 0;
  bool has_acquired_ = false;
  std::array<Warp, kernels::kMaxBlockThreads / warpSize> warps_{};
  // When each thread last met some lanes of its warp.
  std::array<std::uint64_t, kernels::kMaxBlockThreads> lane_met_at_{};
};

}  // namespace uncuda::checks
