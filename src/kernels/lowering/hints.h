// What LLVM's optimiser is told about the code that is written here.
#pragma once

#include "kernels/lowering/builder.h"

namespace uncuda::lowering {

// Ends a loop whose turns are few, and independent. `counter` is a phi in its
// first block, which is entered from `before` with `begin`.
void end_short_loop(
    Builder& code, Block before, Value counter, Value begin, Value next,
    Value end);
// For a load or store in such a loop. Returns it.
Value mark_independent(Value access);
// For a branch that nearly always goes the first way.
void mark_likely(Value branch);

}  // namespace uncuda::lowering
