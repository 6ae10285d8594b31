// Launches in device code.
#pragma once

#include "kernels/translator/tokens.h"

namespace uncuda::kernels {

// Whether the innermost function around this token, among those that say where
// they run, is for the device alone.
bool is_in_device_code(const Tokens& tokens, Index at);

// clang lets no device code name a kernel. So each kernel that it launches gets
// a copy that is a device function, `__device_stub__NAME`, and the launch calls
// that. `uncuda-lower` makes such a call a launch again.
void rewrite_child_launches(Tokens& tokens);

}  // namespace uncuda::kernels
