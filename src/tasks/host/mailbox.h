// The page through which a child gets its tasks, one at a time.
#pragma once

#include <uncuda/tasks/dist_worker.h>

#include <atomic>
#include <chrono>

#include "tasks/host/handoff.h"

namespace uncuda::tasks {

// A futex for one sleeper, which works across processes.
class Bell {
 public:
  // Read this before looking at whatever the bell announces.
  std::uint32_t rings() const {
    return word_ | kHasSleeper;
  }
  void ring();
  // Sleeps unless it has rung since `seen`. No `limit` means no limit.
  void wait(std::uint32_t seen, std::chrono::microseconds limit = {});

 private:
  // The flag shares a word with the count. Were it apart, a late ringer could
  // clear it for one who is about to sleep, and no later ring would wake them.
  static constexpr std::uint32_t kHasSleeper = 1;

  std::atomic<std::uint32_t> word_ = 0;
};

struct Mailbox {
  enum State : std::int32_t { kIdle, kTaskReady, kTaskDone, kShutdown };
  static constexpr std::size_t kBlobSize = 4032;

  // Throws for a task that would not fit.
  static void check_fits(const TaskArgs& args);
  void post(
      std::uint64_t callable, const TaskArgs& args,
      const ChipCallConfig& config);
  // After kTaskDone: what went wrong, if anything. Restores kIdle.
  std::string take_error(WorkerType type);

  std::atomic<State> state;
  std::int32_t error;
  std::uint64_t callable;
  std::int32_t block_dim;
  std::int32_t aicpu_thread_num;
  std::int32_t enable_profiling;
  std::int32_t enable_dump_tensor;

  // These bytes are spare in the published layout. A child that only polls
  // knows nothing of them.
  Bell for_child;
  Bell for_parent;
  // Of an error's text, which replaces the blob.
  std::uint32_t message_size;
  Whereabouts parent;
  Whereabouts child;
  std::array<std::uint32_t, 3> unused;

  std::array<char, kBlobSize> blob;
};
static_assert(sizeof(Mailbox) == kMailboxSize);

// What `error` says, and never empty.
std::string message_of(const std::exception_ptr& error);

}  // namespace uncuda::tasks
