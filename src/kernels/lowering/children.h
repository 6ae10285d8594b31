// Launches in device code, which the translator has made calls of a kernel's
// copy. See translator/children.h.
#pragma once

#include "kernels/lowering/ir.h"

namespace uncuda::lowering {

// Has each such call name its kernel and arguments to the engine. Returns the
// kernels among them that this file defines, for `Host` to describe.
std::vector<std::string> launch_children(Module device);

}  // namespace uncuda::lowering
