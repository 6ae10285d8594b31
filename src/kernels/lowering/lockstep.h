// Adds the waits that programs leave out because a GPU's timing makes up for
// them. They apply on fibers too.
#pragma once

#include "kernels/lowering/ir.h"

namespace uncuda::lowering {

// Whether it tries again and again to take one lock. Such a thread must not be
// stopped while it has the lock, and so gets no added waits.
bool spins_on_lock(Value function);

// A warp reads and writes volatile memory in step. And all threads read a
// result such as `s[0]` after its barrier before any of them reuses `s`. Sites
// of convergence are numbered in program order, which is the order of waking.
void keep_in_step(Value function);

}  // namespace uncuda::lowering
