#include "tasks/host/task_memory.h"

#include "tasks/types/read_only.h"

namespace uncuda::tasks {
namespace {

using Clock = Execution::Clock;

constexpr std::chrono::seconds kHeapPatience{10};

}  // namespace

std::uint64_t checked_size(const ContinuousTensor& tensor) {
  std::uint64_t size = get_element_size(tensor.dtype);
  if (tensor.ndims > kMaxDims) {
    throw std::invalid_argument("a tensor has at most 5 dimensions");
  }
  const auto shape = std::span(tensor.shapes).first(tensor.ndims);
  if (std::ranges::count(shape, 0U) != 0) {
    return 0;
  }
  for (const std::uint64_t extent : shape) {
    if (__builtin_mul_overflow(size, extent, &size)) {
      throw std::runtime_error("a tensor is larger than any heap or memory");
    }
  }
  return size;
}

Heaps::Lease TaskMemory::allocate(std::uint64_t size) {
  const auto refuse = [&](const char* reason) {
    return std::runtime_error(
        "cannot allocate " + std::to_string(size) + " bytes in a heap of " +
        std::to_string(heaps->size_of_each()) + ": " + reason +
        "; increase heap_ring_size");
  };
  if (size > heaps->size_of_each()) {
    throw refuse("the request exceeds the heap");
  }
  const std::size_t heap = scopes.heap();
  for (auto deadline = Clock::time_point::max();;) {
    const bool was_idle = execution.is_idle();
    const std::uint64_t releases = heaps->releases();
    if (Heaps::Lease lease = heaps->try_allocate(heap, size)) {
      return lease;
    }
    if (was_idle || !heaps->can_ever_fit(heap, size)) {
      if (heap == 0 && scopes.release_some_loose()) {
        continue;
      }
      throw refuse("it is exhausted by open scopes or captured graphs");
    }
    deadline = std::min(deadline, Clock::now() + kHeapPatience);
    if (Clock::now() > deadline) {
      throw refuse("it is exhausted, and no task has made room in 10 s");
    }
    execution.block_or_cancel([&] {
      heaps->wait_for_release(releases, Execution::kCheckInterval);
      execution.check();
    });
  }
}

void TaskMemory::use(
    Pool& target, Job& job, const ContinuousTensor& tensor, std::size_t index) {
  if (!heaps->contains(tensor.data)) {
    target.check_visible(tensor, index);
    if (capturing != nullptr) {
      capturing->outside.insert(
          {{&target, tensor.data, tensor.nbytes()}, {&target, tensor, index}});
    }
    return;
  }
  Heaps::Lease lease = heaps->find(tensor.data, tensor.nbytes());
  if (!lease) {
    throw std::runtime_error(
        "tensor " + std::to_string(index) +
        " is not within a live heap buffer: its scope has closed, or it is "
        "larger than what was allocated");
  }
  job.leases.push_back(std::move(lease));
  // The heaps are one mapping, which stays.
  if (bool& is_known = sees_heaps[&target == &execution.subs ? 1 : 0];
      !is_known) {
    target.check_visible(tensor, index);
    is_known = true;
  }
}

std::vector<Heaps::Lease> TaskMemory::describe(
    Pool& target, Job& job, std::span<TaskArgs* const> members) {
  for (const TaskArgs* args : members) {
    TaskArgs& copy = job.members.emplace_back();
    for (std::size_t index = 0; index < args->tensor_count(); ++index) {
      const ContinuousTensor& tensor = args->tensor(index);
      check_tag(tensor, args->tag(index), index);
      copy.add_tensor(tensor, TensorArgType::INPUT, args->owners()[index]);
      if (checked_size(tensor) != 0 && tensor.data != 0 &&
          !args->wants_storage(index)) {
        use(target, job, tensor, index);
      }
    }
    for (const std::uint64_t scalar : args->scalars()) {
      copy.add_scalar(scalar);
    }
  }
  target.check(job);
  std::vector<Heaps::Lease> fresh;
  accesses.clear();
  for (std::size_t member = 0; member < members.size(); ++member) {
    TaskArgs& copy = job.members[member];
    for (std::size_t index = 0; index < copy.tensor_count(); ++index) {
      ContinuousTensor& tensor = copy.tensor(index);
      const TensorArgType tag = members[member]->tag(index);
      const std::uint64_t size = tensor.nbytes();
      if (size != 0 && members[member]->wants_storage(index)) {
        tensor.data = fresh.emplace_back(allocate(size))->start;
        copy.owner(index) = heaps;
        use(target, job, tensor, index);
      }
      if (tensor.data != 0 && tag != TensorArgType::NO_DEP) {
        accesses.push_back(
            {reinterpret_cast<const void*>(tensor.data), size,
             tag != TensorArgType::INPUT});
      }
    }
  }
  return fresh;
}

void TaskMemory::keep(TaskId id, const Owner& owner) {
  if (owner && capturing != nullptr) {
    capturing->owners.push_back(owner);
  } else if (owner) {
    execution.owners.emplace_back(id, owner);
  }
}

}  // namespace uncuda::tasks
