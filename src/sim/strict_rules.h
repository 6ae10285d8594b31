// Where CUDA's kernels differ from the CPU's. docs/reference/strict.md gives
// the sources.
#pragma once

#include <functional>

#include "sim/checking.h"

namespace uncuda::sim {

// Takes a `Traits::name`. Null if there is none.
const StrictRule* strict_rule_for(std::string_view name);

// What CUDA does otherwise with this call, which is mostly to throw. Null if
// there is nothing.
std::function<void()> refusal_of(const OperatorCall& call);

}  // namespace uncuda::sim
