// Runs orchestration functions on one device, through a host runtime library.
#pragma once

#include <uncuda/tasks/types.h>

#include <functional>

namespace uncuda::tasks {

// Called by the running thread about every 50 ms. What it throws ends the run,
// once the kernels that have started return, and is thrown from it.
using InterruptionCheck = std::function<void()>;

// A recorded run. It keeps its kernels loaded and its outputs allocated.
using ChipGraph = std::shared_ptr<void>;

// Failures are std::runtime_error. Any thread may call; runs take turns. A
// `callable` is the `buffer_ptr` of a ChipCallable.
class ChipWorker {
 public:
  ChipWorker();
  ~ChipWorker();

  // An empty `host_lib_path` means the CPU runtime. Other empty paths are
  // skipped.
  void init(
      const std::string& host_lib_path = "", const std::string& aicpu_path = "",
      const std::string& aicore_path = "",
      const std::string& sim_context_lib_path = "");
  void set_device(int device_id);
  void reset_device();
  void finalize();

  bool initialized() const;
  bool device_set() const;
  int device_id() const;

  // Throws what `run` would for a missing device and, if the library can tell,
  // for a bad configuration or binary. It does not wait for a run in progress.
  void check(const void* callable, const ChipCallConfig& config) const;
  // The same, for the CPU runtime in another process. It loads the binaries.
  static void check_for_cpu(const void* callable, const ChipCallConfig& config);

  void run(
      const void* callable, const ChipStorageTaskArgs& args,
      const ChipCallConfig& config,
      const InterruptionCheck& check_interruption = {});

  // Calls the orchestration function, and records its tasks without running
  // them.
  ChipGraph capture(
      const void* callable, const ChipStorageTaskArgs& args,
      const ChipCallConfig& config,
      const InterruptionCheck& check_interruption = {});
  void replay(
      const ChipGraph& graph, const InterruptionCheck& check_interruption = {});

  // Where the last run put its trace and tensor dump. Empty if it made neither.
  std::string last_output_dir() const;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace uncuda::tasks
