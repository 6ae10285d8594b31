// The memory of a DistWorker's tasks: allocating it, checking that the workers
// can use it, and keeping it alive. Only the submitter calls this.
#pragma once

#include "tasks/host/execution.h"
#include "tasks/host/scopes.h"

namespace uncuda::tasks {

static_assert(Heaps::kCount == kHeapCount);

// Throws for a descriptor that no memory could hold.
std::uint64_t checked_size(const ContinuousTensor& tensor);

struct DistGraph {
  // Memory that was checked at capture, and may have been unmapped since.
  struct Outside {
    const Pool* pool;
    ContinuousTensor tensor;
    std::size_t index;
  };

  // Also tells whose graph it is.
  std::shared_ptr<Heaps> heaps;
  Graph graph = {};
  std::map<std::tuple<const Pool*, std::uint64_t, std::uint64_t>, Outside>
      outside = {};
  std::vector<Owner> owners = {};
};

struct TaskMemory {
  TaskMemory(std::uint64_t heap_size, Execution& given)
      : execution(given), heaps(std::make_shared<Heaps>(heap_size)) {}

  // From the innermost scope's heap. It waits while tasks can still make room.
  Heaps::Lease allocate(std::uint64_t size);
  // Pins a heap buffer, and makes sure that the workers can see the tensor.
  void use(
      Pool& target, Job& job, const ContinuousTensor& tensor,
      std::size_t index);
  // Fills `job.members` without tags, and `accesses`. Returns the buffers of
  // the automatic outputs. The submitter must `keep` the owners, so that no
  // worker's thread drops the last copy.
  std::vector<Heaps::Lease> describe(
      Pool& target, Job& job, std::span<TaskArgs* const> members);
  // Until that task has ended or, in a capture, for the life of the graph.
  void keep(TaskId id, const Owner& owner);

  Execution& execution;
  const std::shared_ptr<Heaps> heaps;
  Scopes scopes;
  DistGraph* capturing = nullptr;
  std::vector<Access> accesses;
  std::array<bool, 2> sees_heaps{};
};

}  // namespace uncuda::tasks
