// Keeps a file's bitcode in its object, so that a kernel can be compiled as the
// program runs: for its first launch, or with checks.
#pragma once

#include <map>

#include "kernels/lowering/ir.h"

namespace uncuda::lowering {

// By the kernel's name. It removes the annotations that give them.
std::map<std::string, std::int64_t> take_launch_bounds(Module device);

// Returns a `kernels::KeptFile`. In its bitcode, nothing is linked unless it is
// asked for, and the variables that can change are only declared.
Value keep_file(
    Module device, const std::vector<std::string>& kernels,
    const std::vector<std::string>& command);

// One kernel from such bitcode, with all that it needs.
Module read_kept(const std::string& path, const std::string& kernel);

// Lets such a module reach its file's variables, through the pointer that it
// returns. Throws if it cannot.
Value reach_kept_variables(Module device);

}  // namespace uncuda::lowering
