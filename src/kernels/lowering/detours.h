// Short branches that the parts of a gang take one after another, so that the
// gang comes out whole, with no frames.
#pragma once

#include "kernels/lowering/plan.h"

namespace uncuda::lowering {

struct Detour {
  // The threads that a split leaves behind start again from here.
  const Stretch* decision;
  const Stretch* exit;
};

// The detour that each stretch is part of, for those that are.
std::map<const Stretch*, Detour> find_detours(const Plan& plan);

}  // namespace uncuda::lowering
