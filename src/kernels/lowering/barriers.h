// What a kernel's barriers say about its accesses, before it runs.
#pragma once

#include <set>

#include "kernels/lowering/flow.h"

namespace uncuda::lowering {

// The code that each thread runs at most once, after some barrier that not all
// threads may reach.
std::set<Value> after_conditional_barriers(const Flow& flow);

// For the start and for each barrier of the block, the code that may run before
// the next barrier.
std::vector<Values> phases_of(const Flow& flow);

}  // namespace uncuda::lowering
