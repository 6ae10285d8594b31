// Allocates an operator's results as its CPU kernel would, without running it.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

namespace uncuda::sim {

// Replaces the arguments on the stack with results that are not yet written,
// and resizes `out=` arguments. False, with nothing changed, if the operator
// has no rule or the rule refuses the arguments.
//
// A rule is the operator's Meta kernel, or that of its namesake in
// `_uncuda_shapes` (python/uncuda/_sim/no_compute/shapes.py). Each answer is
// remembered, because most rules are slow Python.
bool allocate_results(
    const c10::OperatorHandle& op, bool numbers_matter, c10::Stack& stack);

}  // namespace uncuda::sim
