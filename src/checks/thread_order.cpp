#include "checks/thread_order.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace uncuda::checks {
namespace {

constexpr std::uint64_t kFirstTimes = 32;
constexpr std::uint64_t kMostSpareTimes = 4096;

std::atomic<std::uint64_t> next_time{1};

}  // namespace

BlockLog::BlockLog() : start(next_time) {}

BlockLog::Part& BlockLog::add_part() {
  const std::scoped_lock lock(mutex_);
  return parts_.emplace_back();
}

BlockLog::Block& BlockLog::Part::add(uint3 index) {
  Block& block = blocks_.emplace_back();
  block.index = index;
  return block;
}

std::uint64_t BlockLog::Part::take_times(Block& block, std::uint64_t count) {
  if (spare_end_ - spare_ < count) {
    const std::uint64_t batch =
        count + std::min<std::uint64_t>(
                    kFirstTimes * (blocks_.size() - 1), kMostSpareTimes);
    spare_ = next_time.fetch_add(batch);
    spare_end_ = spare_ + batch;
    if (spare_end_ >= Entry::kEndOfTime) {
      throw std::runtime_error(
          "this process has run more blocks than the checks can tell apart");
    }
  }
  const std::scoped_lock lock(mutex_);
  times_.push_back({spare_, spare_ + count, &block});
  return std::exchange(spare_, spare_ + count);
}

const BlockLog::Block& BlockLog::block_at(std::uint64_t time) {
  const std::scoped_lock lock(mutex_);
  for (Part& part : parts_) {
    const std::scoped_lock own(part.mutex_);
    const auto found =
        std::ranges::upper_bound(part.times_, time, {}, &Part::Times::end);
    if (found != part.times_.end() && found->begin <= time) {
      return *found->block;
    }
  }
  // It is of a launch that another thread of the host makes meanwhile.
  static const Block kUnknown{};
  return kUnknown;
}

void ThreadOrder::begin_block(uint3 index) {
  block_ = &part_.add(index);
  earlier_times_.clear();
  block_start_ = barrier_ = times_begin_ = now_ =
      part_.take_times(*block_, kFirstTimes);
  times_end_ = now_ + kFirstTimes;
  grid_barrier_ = log_.start;
  barriers_ = 0;
  has_acquired_ = false;
  warps_.fill({0, now_, 0});
}

std::uint64_t ThreadOrder::tick() {
  if (++now_ == times_end_) {
    const std::uint64_t count = 2 * (times_end_ - times_begin_);
    earlier_times_.emplace_back(times_begin_, times_end_);
    times_begin_ = now_ = part_.take_times(*block_, count);
    times_end_ = now_ + count;
  }
  return now_;
}

void ThreadOrder::tick_for_all() {
  tick();
  for (Warp& warp : warps_) {
    warp.time = now_;
  }
}

// No thread that took part has used memory since the wait, or it would have
// come here first.
void ThreadOrder::catch_up(Warp& warp, Progress thread) {
  if (barriers_ != thread.barriers()) {
    barriers_ = thread.barriers();
    barrier_ = tick();
  }
  const bool has_stepped =
      thread.waits() % (1U << (Progress::kBarriersAt - Progress::kStepsAt)) !=
      0;
  const std::uint64_t time = has_stepped ? tick() : now_;
  warp = {thread.waits(), time, has_stepped ? time : 0};
}

bool ThreadOrder::precedes(Entry earlier, unsigned rank, bool is_shared) const {
  if (plainly_precedes(earlier, rank, is_shared)) {
    return true;
  }
  const std::uint64_t time = earlier.time();
  const bool is_own =
      (time >= times_begin_ && time <= now_) ||
      std::ranges::any_of(earlier_times_, [time](const auto& range) {
        return time >= range.first && time < range.second;
      });
  if (is_own && (time < barrier_ || earlier.rank() == rank)) {
    return true;
  }
  if (is_own && earlier.rank() / warpSize == rank / warpSize &&
      (time < warps_[rank / warpSize].met_at || time < lane_met_at_[rank])) {
    return true;
  }
  return has_acquired_ &&
         time < (is_own ? *block_ : log_.block_at(time)).released_at;
}

void ThreadOrder::pass_partial_warp_barrier(Progress thread) {
  lane_met_at_[thread.rank()] = warps_[thread.rank() / warpSize].time = tick();
}

void ThreadOrder::pass_partial_barrier() {
  tick_for_all();
  barrier_ = now_;
}

// New times are later than any that other blocks had before the barrier.
void ThreadOrder::pass_grid_barrier() {
  earlier_times_.emplace_back(times_begin_, times_end_);
  part_.drop_spare_times();
  grid_barrier_ = times_begin_ = now_ = part_.take_times(*block_, kFirstTimes);
  times_end_ = now_ + kFirstTimes;
  pass_partial_barrier();
}

void ThreadOrder::release() {
  tick_for_all();
  block_->released_at = now_;
}

}  // namespace uncuda::checks
