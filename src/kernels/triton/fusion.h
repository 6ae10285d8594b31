// Which elementwise results would be computed more than once, if each were left
// to the loop that reads it.
#pragma once

#include <set>

#include "kernels/triton/ir.h"

namespace uncuda::triton {

std::set<const Value*> values_read_often(const Operation& module);

// Whether it is of the arithmetic that addresses and masks are made of. That is
// cheap, and is best left for a load to take apart.
bool is_indexing(const Operation& operation);

// Whether it only adds or drops axes of one place.
bool keeps_axes(const Operation& reshape);

}  // namespace uncuda::triton
