// Adds the waits that programs leave out because a GPU's timing makes up for
// them. They apply on fibers too.
#pragma once

#include "kernels/lowering/ir.h"

namespace uncuda::lowering {

// A warp reads and writes volatile memory in step. All threads read a result
// from shared memory after its barrier before any of them reuses the place. A
// thread that spins lets the others run. Sites of convergence are numbered in
// program order, which is the order of waking.
// A warp is also in step at an atomic operation whose place it reads back.
// An asynchronous copy comes with a `kYield`, which is kept only if it follows
// a read of shared memory with no barrier in between.
// A way back in a loop must start from a block that leads nowhere else.
void keep_in_step(Value function);

}  // namespace uncuda::lowering
