// Infers each task's predecessors from the bytes that it reads and writes.
#pragma once

#include <uncuda/tasks/runtime.h>

#include <array>
#include <map>
#include <vector>

namespace uncuda::tasks {

class Tracker {
 public:
  // Tells of a task that it has succeeded, so that it can be forgotten. It must
  // be cheap, and may err towards no.
  struct Past {
    TaskId oldest_unfinished = 1;
    TaskId earliest_failure = ~TaskId{0};

    bool is_settled(TaskId id) const {
      return id < std::min(oldest_unfinished, earliest_failure);
    }
  };

  // Records the accesses of task `id`. Returns those that it must wait for,
  // each once, until the next call.
  std::span<const TaskId> infer(
      TaskId id, std::span<const Access> accesses,
      std::span<const TaskId> after);

  // The same for an access that is not recorded.
  std::span<const TaskId> conflicts(Access access);

  Past past;

 private:
  // Bytes that have the same history. Segments never overlap.
  struct Segment {
    std::uintptr_t end;
    TaskId writer = 0;
    // Since that write, in order.
    std::vector<TaskId> readers = {};
  };
  using Segments = std::map<std::uintptr_t, Segment>;
  using Position = Segments::iterator;

  static constexpr int kCacheBits = 10;
  static constexpr std::size_t kLeastToForget = 2048;

  struct Cached {
    std::uintptr_t start = 0;
    Segment* segment = nullptr;
  };

  Cached& cached(std::uintptr_t start);
  void need(TaskId id);
  void need_conflicts(const Segment& segment, bool is_write);
  void use(Segment& segment, bool is_write);
  void use_range(std::uintptr_t start, std::uintptr_t end, bool is_write);
  Position first_ending_after(std::uintptr_t address);
  Position insert(Position before, std::uintptr_t start, std::uintptr_t end);
  Position split(Position position, std::uintptr_t address);
  void forget_settled();
  std::span<const TaskId> needed();

  Segments segments_;
  // Nodes for reuse, which keep their lists' memory.
  std::vector<Segments::node_type> spare_;
  // Where the last search ended: programs walk through their memory.
  Position finger_ = segments_.end();
  // Most accesses repeat an earlier one's range exactly.
  std::array<Cached, 1 << kCacheBits> cache_{};
  std::size_t size_to_forget_at_ = kLeastToForget;
  TaskId current_ = 0;
  std::vector<TaskId> needed_;
};

}  // namespace uncuda::tasks
