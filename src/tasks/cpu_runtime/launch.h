// Calls kernels, on a device's threads.
#pragma once

#include <uncuda/tasks/runtime.h>

#include <optional>

#include "tasks/cpu_runtime/crew.h"
#include "tasks/cpu_runtime/fatal.h"
#include "tasks/cpu_runtime/program.h"
#include "tasks/cpu_runtime/recorder.h"

namespace uncuda::tasks::cpu {

struct Settings {
  int block_dim;
  bool traces;
  bool dumps;
};

struct Interruption {
  bool (*must_stop)(void*) = nullptr;
  void* data = nullptr;
};

// The threads, and the state of the run that they serve.
class Device {
 public:
  Device();

  // The calling thread runs it, until `finish`.
  void start(const Settings& settings, Interruption interruption);
  // Waits for the tasks, and throws the run's failure, if any.
  void finish();

  // Starts no further kernel. The first reason is the one reported.
  void stop(const Fatal& reason);
  bool is_stopped() const {
    return is_stopped_;
  }
  // The same, but the running thread also looks for an interruption.
  bool must_stop();
  bool is_interrupted() const {
    return is_interrupted_;
  }

  Runtime runtime;
  Crew crew;
  Settings settings{};
  std::optional<Recorder> recorder;
  std::string output_dir;

 private:
  std::thread::id running_thread_;
  Interruption interruption_;
  Recorder::Clock::time_point next_look_;
  bool is_interrupted_ = false;
  std::atomic<bool> is_stopped_ = false;
  std::optional<Fatal> reason_;
};

// One task's kernels and arguments.
struct Launch {
  struct Core {
    const Kernel* kernel;
    const char* name;
    int sub_block_id;
  };

  void run_block(int block) const;
  void run_all_blocks() const;

  // Indirect, since a graph may be replayed on a later device.
  Device* const* device = nullptr;
  std::uint64_t number = 0;
  std::array<Core, 3> cores{};
  int core_count = 0;
  int block_num = 1;
  bool starts_together = false;
  std::vector<TaggedTensor> tensors = {};
  std::vector<std::uint64_t> scalars = {};

 private:
  void call(const Core& core, int block) const;
  void run_together(int first_block, int blocks) const;
  void dump(bool is_after) const;
};

}  // namespace uncuda::tasks::cpu
