// Kernels that a build has left to be compiled at their first launch.
#pragma once

#include "kernels/engine/compiled.h"

namespace uncuda::kernels {

// The kernel itself, unless its form is `kDeferred`. Such a one is compiled and
// loaded, once in a process. Null, after a line on stderr, if that fails.
const CompiledKernel* ready_to_run(const CompiledKernel* kernel);

}  // namespace uncuda::kernels
