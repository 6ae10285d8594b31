// Loops in which a thread waits for another by way of memory.
#pragma once

#include "kernels/lowering/flow.h"

namespace uncuda::lowering {

// Whether it tries again and again to take one lock. A thread must not be
// stopped while it has the lock, so such a function needs fibers.
bool spins_on_lock(Value function);

// Whether it stores nothing, and ends by what it reads again and again from one
// place.
bool spins_on_flag(const Loop& loop);

}  // namespace uncuda::lowering
