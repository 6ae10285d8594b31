// Kernels that a build has left to be compiled at their first launch.
#pragma once

#include "kernels/engine/compiled.h"

namespace uncuda::kernels {

// For one whose form is `kDeferred`: has it compiled, unless the cache has it,
// and loads it. Null, after a line on stderr, if that fails.
const CompiledKernel* compile_deferred(const CompiledKernel& kernel);

// Null if it cannot be, of which the compiler has said why.
const WatchedKernel* compile_watched(const KernelSource& source);

}  // namespace uncuda::kernels
