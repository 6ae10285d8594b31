#include <utility>

#include "tasks/host/dist_state.h"

namespace uncuda::tasks {

using Turn = DistState::Turn;

DistSubmitResult DistOrchestrator::submit(
    WorkerType type, std::uint64_t callable, TaskArgs& args,
    const ChipCallConfig& config) {
  return submit_group(type, callable, std::array{&args}, config);
}

DistSubmitResult DistOrchestrator::submit_group(
    WorkerType type, std::uint64_t callable, std::span<TaskArgs* const> members,
    const ChipCallConfig& config) {
  if (members.empty()) {
    throw std::invalid_argument("args_list must not be empty");
  }
  DistState& state = state_;
  const Turn turn(state);
  state.require_running();
  Pool& pool = state.execution.pool(type);
  pool.check_size(members.size());
  state.execution.settle();
  state.execution.poll();
  state.execution.make_room();

  auto job = std::make_shared<Job>(Job{state.next_slot, callable, config});
  if (type == WorkerType::NEXT_LEVEL) {
    job->chip_callable =
        ChipCallable::find(reinterpret_cast<const void*>(callable));
  }
  std::vector<Heaps::Lease> fresh = state.memory.describe(pool, *job, members);

  const List<Access> accesses(state.memory.accesses);
  const TaskId id =
      state.memory.capturing != nullptr
          ? state.memory.capturing->graph.submit_deferred(
                accesses, [&pool, job](TaskId own) { pool.push(own, job); })
          : state.execution.runtime.submit_deferred(
                accesses, [&pool, job = std::move(job)](TaskId own) mutable {
                  pool.push(own, std::move(job));
                });

  auto buffer = fresh.begin();
  for (TaskArgs* args : members) {
    for (std::size_t index = 0; index < args->tensor_count(); ++index) {
      state.memory.keep(id, args->owners()[index]);
      if (args->wants_storage(index) && args->tensor(index).nbytes() != 0) {
        args->give_storage(index, (*buffer)->start);
        args->owner(index) = state.memory.heaps;
        state.memory.scopes.hold(std::move(*buffer++));
      }
    }
  }
  return {state.next_slot++};
}

ContinuousTensor DistOrchestrator::alloc(ContinuousTensor tensor) {
  const Turn turn(state_);
  if (state_.phase == DistState::Phase::kClosed) {
    state_.require_running();
  }
  tensor.data = 0;
  if (const std::uint64_t size = checked_size(tensor); size != 0) {
    Heaps::Lease lease = state_.memory.allocate(size);
    tensor.data = lease->start;
    if (state_.memory.capturing != nullptr) {
      state_.memory.capturing->owners.push_back(lease);
    }
    state_.memory.scopes.hold(std::move(lease));
  }
  ++state_.next_slot;
  return tensor;
}

void DistOrchestrator::scope_begin() {
  const Turn turn(state_);
  state_.memory.scopes.begin();
}

void DistOrchestrator::scope_end() {
  const Turn turn(state_);
  state_.memory.scopes.end();
}

void DistOrchestrator::drain() {
  const Turn turn(state_);
  if (state_.memory.capturing != nullptr) {
    throw std::runtime_error("cannot drain during a capture");
  }
  if (state_.phase == DistState::Phase::kRunning) {
    state_.execution.check_children();
  }
  state_.execution.wait_until_idle();
  if (state_.memory.scopes.depth() == 0) {
    state_.rewind();
  }
  state_.execution.wait_and_report();
  if (state_.memory.scopes.depth() != 0) {
    throw std::runtime_error(
        "a scope is still open: close it before the drain");
  }
}

void DistOrchestrator::run(const std::function<void()>& orchestrate) {
  DistState& state = state_;
  {
    const Turn turn(state);
    state.require_running();
    if (state.memory.scopes.depth() != 0) {
      throw std::runtime_error("a run cannot start inside a scope or a run");
    }
    state.execution.settle();
    state.rewind();
    state.memory.scopes.begin();
  }
  std::exception_ptr error;
  try {
    orchestrate();
  } catch (...) {
    error = std::current_exception();
  }
  const Turn turn(state);
  state.memory.scopes.end_down_to(0);
  // After a cancellation, whoever interrupted does not want to wait.
  if (!error || !state.execution.is_cancelled) {
    try {
      state.execution.wait_until_idle();
    } catch (...) {
      state.execution.cancel();
      throw;
    }
    state.rewind();
    try {
      state.execution.wait_and_report();
      state.execution.check_children();
    } catch (...) {
      error = error ? error : std::current_exception();
    }
  }
  if (error) {
    std::rethrow_exception(error);
  }
}

std::shared_ptr<DistGraph> DistOrchestrator::capture(
    const std::function<void()>& orchestrate) {
  DistState& state = state_;
  const std::shared_ptr<DistGraph> graph(new DistGraph{state.memory.heaps});
  std::size_t depth = 0;
  std::int64_t slot = 0;
  {
    const Turn turn(state);
    state.require_running();
    if (state.memory.capturing != nullptr) {
      throw std::runtime_error("captures do not nest");
    }
    depth = state.memory.scopes.depth();
    state.memory.scopes.begin();
    slot = std::exchange(state.next_slot, 0);
    state.memory.capturing = graph.get();
  }
  const auto end = [&] {
    state.memory.capturing = nullptr;
    state.next_slot = slot;
    state.memory.scopes.end_down_to(depth);
  };
  try {
    orchestrate();
  } catch (...) {
    end();
    throw;
  }
  end();
  return graph;
}

void DistOrchestrator::replay(const std::shared_ptr<DistGraph>& graph) {
  DistState& state = state_;
  const Turn turn(state);
  state.require_running();
  if (!graph || graph->heaps != state.memory.heaps) {
    throw std::runtime_error("the graph was captured on another DistWorker");
  }
  if (state.memory.capturing != nullptr) {
    throw std::runtime_error("cannot replay during a capture");
  }
  for (const auto& [key, outside] : graph->outside) {
    outside.pool->check_visible(outside.tensor, outside.index);
  }
  state.execution.settle();
  state.execution.wait_and_report();
  state.memory.keep(
      state.execution.runtime.next_id() + graph->graph.size(), graph);
  state.execution.block_or_cancel([&] {
    state.execution.runtime.launch(graph->graph);
    state.execution.runtime.help();
    state.execution.wait_until_idle();
  });
  state.execution.wait_and_report();
}

void DistOrchestrator::cancel() {
  const Turn turn(state_);
  state_.execution.was_interrupted = true;
  state_.execution.cancel();
}

}  // namespace uncuda::tasks
