// Launches in device code.
#pragma once

#include "kernels/translator/tokens.h"

namespace uncuda::kernels {

// clang lets no device code name a kernel. So each kernel that it launches gets
// a copy that is a device function, `__device_stub__NAME`, and the launch calls
// that. `uncuda-lower` makes such a call a launch again.
void rewrite_child_launches(Tokens& tokens);

}  // namespace uncuda::kernels
