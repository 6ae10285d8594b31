// LLVM's own optimisation of the lowered code.
#pragma once

#include "kernels/lowering/ir.h"

namespace uncuda::lowering {

// Sets LLVM's options. Call it once, before any pass runs.
void configure_passes();

// Where glibc has vector forms of maths functions, which are within 4 ulp,
// vectorised loops call those.
void optimise(Module device, Machine machine);

}  // namespace uncuda::lowering
