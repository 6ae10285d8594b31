// Makes kernels plain C++, for a compiler that knows no CUDA.
#pragma once

#include "kernels/translator/outline.h"

namespace uncuda::kernels {

// `is_relocatable` if device code may use that of other files.
void wrap_kernels(
    Tokens& tokens, const std::vector<Definition>& definitions,
    bool is_relocatable);

}  // namespace uncuda::kernels
