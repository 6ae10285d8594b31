// LLVM's own optimisation of the lowered code.
#pragma once

#include "kernels/lowering/ir.h"

namespace uncuda::lowering {

// Sets LLVM's options, for all passes from now on.
void configure_for_device();

// Where glibc has vector forms of maths functions, which are within 4 ulp,
// vectorised loops call those.
void optimise(Module device, Machine machine);

}  // namespace uncuda::lowering
