// Calls an orchestration function, and turns its requests into tasks.
#pragma once

#include "tasks/cpu_runtime/launch.h"
#include "tasks/cpu_runtime/scopes.h"

namespace uncuda::tasks::cpu {

class Orchestrator {
 public:
  static const Operations kOperations;

  // With a `graph`, tasks are recorded there instead of run. Failures stop the
  // device, which must have been started.
  void orchestrate(
      Program& program, const ChipStorageTaskArgs& args,
      const Settings& settings, Graph* graph);

  Device* device = nullptr;

 private:
  // Unwinds an orchestration function that cannot go on, past its handlers for
  // std::exception.
  struct Abandoned {};

  template <typename Request>
  static void serve(Request request);

  void submit(const MixedKernels* kernels, const Arg& arg, Outputs& outputs);
  Launch launch_of(const MixedKernels& kernels, const Arg& arg) const;
  int width_of(const Launch& launch) const;
  void declare(const TaggedTensor& argument);
  TaskId enqueue(Launch launch);
  void check(const Tensor& tensor) const;
  void check_writable(const Tensor& tensor) const;
  void wait_for(const Tensor& element, bool is_write);
  std::uint64_t get(const Tensor& element);
  void set(const Tensor& element, std::uint64_t bits);

  Scopes scopes_;
  Program* program_ = nullptr;
  // The run's arguments, or none if all of them are writable.
  std::span<const ContinuousTensor> guarded_;
  Settings settings_{};
  Submitter* submitter_ = nullptr;
  bool is_capturing_ = false;
  std::uint64_t submitted_ = 0;
  // Those of the latest task.
  std::vector<Access> accesses_;
  std::vector<TaskId> after_;
};

}  // namespace uncuda::tasks::cpu
