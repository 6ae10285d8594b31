// Turns the two modules that clang makes of a CUDA file into one for this CPU.
// docs/reference/kernels.md gives the outline, and each step's header its
// contract.
#pragma once

#include "kernels/lowering/ir.h"

namespace uncuda::lowering {

struct Options {
  // If not, every kernel runs its threads one by one.
  bool uses_gangs = true;
  // nvcc's `-rdc`.
  bool is_relocatable = false;
  // How much to optimise the host's code, from 0 to 3.
  int host_level = 0;
  // What compiles a kernel as the program runs. If empty, no bitcode is kept.
  std::vector<std::string> deferring_command = {};
};

// Consumes `device`, and leaves the result in `host`. Returns a sentence for
// each kernel that takes the slow way. Throws std::runtime_error. It sets
// options of LLVM, and so is for one file in a process.
std::vector<std::string> lower(
    Module host, Module device, const Options& options);

// The same for what `read_kept` gives, which becomes a library's code.
std::vector<std::string> lower_deferred(
    Module device, const std::string& kernel);

// The same, but the library has a `kernels::WatchedKernel`.
void lower_watched(Module device, const std::string& kernel);

}  // namespace uncuda::lowering
