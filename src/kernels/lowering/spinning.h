// Loops in which a thread waits for another by way of memory.
#pragma once

#include "kernels/lowering/flow.h"

namespace uncuda::lowering {

// Whether it tries again and again to take one lock, or ends only by what it
// reads again and again from one place.
bool spins(const Loop& loop);

// Whether it has a loop of the first kind. That is quicker on fibers, where a
// thread gives the lock back before the next one tries it.
bool spins_on_lock(Value function);

// Whether it has a loop that may wait for a block that has not started: one
// that spins on other than shared memory, and not just to take a lock.
bool may_wait_for_other_blocks(Value function);

}  // namespace uncuda::lowering
