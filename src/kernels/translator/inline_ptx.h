// Turns `asm` statements that hold PTX into C++ that uses <parts/ptx/*.h>.
#pragma once

#include <uncuda/kernels/translate.h>

#include "kernels/translator/tokens.h"

namespace uncuda::kernels {

// Returns the user's statements that cannot run. As with nvcc, they stop the
// build only if the compiler emits them. A library's are a fault when reached.
std::vector<Refusal> rewrite_ptx(Tokens& tokens);

}  // namespace uncuda::kernels
