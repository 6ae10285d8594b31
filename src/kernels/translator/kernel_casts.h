// Without clang, a kernel can be launched by its address only if its type is
// noted before that is cast away.
#pragma once

#include "kernels/translator/outline.h"

namespace uncuda::kernels {

// Sends casts to `void*` through `KernelAddress`, if what they cast is named as
// a kernel is, or is the first argument of a launch.
void note_cast_kernels(
    Tokens& tokens, const std::vector<Definition>& definitions);

}  // namespace uncuda::kernels
