// Callables, loaded. Each distinct binary is loaded once, and stays.
#pragma once

#include <uncuda/tasks/orchestration.h>

#include <vector>

namespace uncuda::tasks::cpu {

struct Kernel {
  int func_id = kNoKernel;
  void (*entry)(std::int64_t*) = nullptr;
  // The signature, without its scalars.
  std::vector<ArgDirection> directions;
};

struct Program {
  void (*entry)(const ChipStorageTaskArgs&) = nullptr;
  OrchestrationConfig (*config)(const ChipStorageTaskArgs&) = nullptr;
  std::array<Kernel, kMaxChildren> kernels;
};

// Throws Fatal if a binary does not load or lacks its entry.
Program& load(const ChipCallableHeader& callable, const Operations& operations);

}  // namespace uncuda::tasks::cpu
