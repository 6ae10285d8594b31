// Gives a file's static `__shared__` variables their places.
#pragma once

#include <set>

#include "kernels/lowering/ir.h"

namespace uncuda::lowering {

// They go into one thread-local buffer, with margins for small overruns. Those
// that only one of the `kernels` uses lie on top of the other kernels' own, or
// else a file of many templates would cost each thread megabytes. With
// gaps, an overrun of one does not land in the next.
void lay_out_shared(
    Module device, const std::set<Value>& kernels, bool has_gaps);

}  // namespace uncuda::lowering
