// Gives device code the GPU's meaning, where C++ and LLVM leave it undefined.
#pragma once

#include "kernels/lowering/ir.h"

namespace uncuda::lowering {

// Casts from floats saturate, shifts clamp, division does not trap, and a value
// that was never set may be passed around. Must come before any optimisation.
// Casts must be `llvm.fptosi.sat` and its kin, which clang does not fold.
void give_gpu_meaning(Module module);

}  // namespace uncuda::lowering
