// What LLVM's optimiser is told about the code that is written here.
#pragma once

#include "kernels/lowering/ir.h"

namespace uncuda::lowering {

// For the branch back in a loop whose turns are few, and independent.
void mark_short_loop(Value branch);
// For a load or store in such a loop. Returns it.
Value mark_independent(Value access);
// For a branch that nearly always goes the first way.
void mark_likely(Value branch);

}  // namespace uncuda::lowering
