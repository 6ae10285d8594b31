// The loop over a gang's threads that does what varies in a stretch.
#pragma once

#include "kernels/lowering/bases.h"
#include "kernels/lowering/slots.h"

namespace uncuda::lowering {

// The ranks of a gang, which is never empty, and where its slots are.
struct Gang {
  Value begin;
  Value end;
  Value slots;
};

// Writes nothing if nothing varies. LLVM is told that it may vectorise the
// loop, since threads that depend on each other in a stretch race on a GPU too.
void write_lanes(
    Builder& code, const Plan& plan, const Slots& slots, const Stretch& stretch,
    const Bases& bases, const Gang& gang);

}  // namespace uncuda::lowering
