// What a DistWorker and its orchestrator share, and who may use it when.
#pragma once

#include "tasks/host/task_memory.h"

namespace uncuda::tasks {

struct DistState {
  enum class Phase { kNew, kRunning, kClosed };

  // One call of the submitter's.
  class Turn {
   public:
    explicit Turn(DistState& state) : state_(state) {
      if (state.is_in_use.exchange(true)) {
        throw std::runtime_error(
            "the DistWorker is in use: it serves one thread at a time, and not "
            "its own tasks");
      }
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() {
      state_.is_in_use = false;
    }

   private:
    DistState& state_;
  };

  DistState(std::uint64_t heap_size, WaitHooks hooks)
      : execution(std::move(hooks)), memory(heap_size, execution) {}

  void require_new(const char* what) const {
    if (phase != Phase::kNew) {
      throw std::runtime_error(
          std::string(what) + (phase == Phase::kRunning
                                   ? ": init() has already been called"
                                   : ": the DistWorker is closed"));
    }
  }

  void require_running() {
    if (phase != Phase::kRunning) {
      throw std::runtime_error(
          phase == Phase::kNew
              ? "the DistWorker is not initialized: call init()"
              : "the DistWorker is closed");
    }
    execution.check_children();
  }

  void rewind() {
    next_slot = 0;
    while (memory.scopes.release_some_loose()) {
    }
  }

  Execution execution;
  TaskMemory memory;
  std::optional<ForkWatch> fork_watch{std::in_place};
  std::atomic<Phase> phase = Phase::kNew;
  std::atomic<bool> is_in_use = false;
  std::int64_t next_slot = 0;
};

}  // namespace uncuda::tasks
