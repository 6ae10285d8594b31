// Computes what is the same for a whole block, once before its gangs run.
#pragma once

#include "kernels/lowering/bases.h"

namespace uncuda::lowering {

// Also gives the bases of the local arrays, and the addresses in shared memory.
Translation write_fixed_values(Builder& code, const Plan& plan, Value schedule);

}  // namespace uncuda::lowering
