#include <unistd.h>

#include <cstdlib>

#include "tasks/host/dist_state.h"
#include "tasks/types/read_only.h"

namespace uncuda::tasks {

using Turn = DistState::Turn;

DistWorker::DistWorker(int level, std::uint64_t heap_size, WaitHooks hooks)
    : level_(level),
      state_(std::make_unique<DistState>(heap_size, std::move(hooks))),
      orchestrator_(*state_) {
  for (const char* name : kThreadCountVariables) {
    setenv(name, "1", 0);
  }
}

DistWorker::~DistWorker() {
  if (is_running() && getpid() != state_->execution.process) {
    // A forked copy has none of the threads that its state waits for.
    [[maybe_unused]] const DistState* const leaked = state_.release();
    return;
  }
  try {
    close();
  } catch (...) {  // NOLINT(bugprone-empty-catch): it has closed all the same.
  }
}

bool DistWorker::is_running() const {
  return state_->phase == DistState::Phase::kRunning;
}

void DistWorker::add_next_level_worker(ChipWorker& chip) {
  add_worker(
      WorkerType::NEXT_LEVEL,
      {[&chip](auto callable, const TaskArgs& args, const auto& config) {
         chip.run(
             reinterpret_cast<const void*>(callable), to_chip_args(args),
             config, Pool::check_stopping);
       },
       [&chip](auto callable, const TaskArgs& args, const auto& config) {
         chip.check(checked_chip_callable(callable, args), config);
       }});
}

void DistWorker::add_worker(WorkerType type, ThreadWorker worker) {
  const Turn turn(*state_);
  state_->require_new("cannot add a worker");
  state_->execution.pool(type).add(std::move(worker));
}

void DistWorker::add_process(WorkerType type, ProcessWorker worker) {
  const Turn turn(*state_);
  state_->require_new("cannot add a worker");
  const auto address = reinterpret_cast<std::uintptr_t>(worker.mailbox);
  if (address % alignof(Mailbox) != 0 || !is_mapped(address) ||
      !is_mapped(address + kMailboxSize - 1)) {
    throw std::invalid_argument(
        "a mailbox is 4096 bytes of mapped memory at a multiple of 8");
  }
  if (state_->execution.subs.has(worker.mailbox) ||
      state_->execution.next_level.has(worker.mailbox)) {
    throw std::invalid_argument("each worker needs a mailbox of its own");
  }
  state_->execution.pool(type).add(std::move(worker));
}

void DistWorker::check(
    WorkerType type, std::uint64_t callable, const TaskArgs& args,
    const ChipCallConfig& config) const {
  const Pool& pool = state_->execution.pool(type);
  pool.check_size(1);
  pool.check_member(callable, args, config);
  for (std::size_t index = 0; index < args.tensor_count(); ++index) {
    if (args.tensor(index).data != 0) {
      pool.check_visible(args.tensor(index), index);
    }
  }
}

void DistWorker::init() {
  const Turn turn(*state_);
  state_->require_new("cannot initialize");
  state_->fork_watch.reset();
  state_->execution.process = getpid();
  state_->phase = DistState::Phase::kRunning;
  state_->execution.next_level.start();
  state_->execution.subs.start();
}

void DistWorker::close() {
  DistState& state = *state_;
  if (is_running() && getpid() != state.execution.process) {
    return;
  }
  const Turn turn(state);
  state.fork_watch.reset();
  if (state.phase.exchange(DistState::Phase::kClosed) !=
      DistState::Phase::kRunning) {
    return;
  }
  if (!state.execution.is_idle()) {
    state.execution.runtime.cancel(
        std::make_exception_ptr(
            std::runtime_error("the DistWorker was closed before the drain")));
  }
  state.execution.cancel();
  std::exception_ptr interruption;
  state.execution.block([&] {
    interruption = state.execution.wait_for_running();
    state.execution.next_level.stop();
    state.execution.subs.stop();
  });
  state.execution.owners.clear();
  if (interruption) {
    std::rethrow_exception(interruption);
  }
}

Owner heaps_at(std::uint64_t address) {
  return Heaps::at(address);
}

const void* checked_chip_callable(
    std::uint64_t callable, const TaskArgs& args) {
  const auto* const buffer = reinterpret_cast<const void*>(callable);
  if (!ChipCallable::find(buffer)) {
    throw std::runtime_error(
        "callable is not the buffer_ptr() of a living ChipCallable");
  }
  if (args.tensor_count() > kMaxTensors || args.scalar_count() > kMaxScalars) {
    throw std::runtime_error(
        "a chip run takes at most 16 tensors and 128 scalars");
  }
  check_signature(buffer, args.tensors());
  return buffer;
}

}  // namespace uncuda::tasks
