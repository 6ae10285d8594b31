// torch's names for CUDA.
#pragma once

#include "kernels/translator/tokens.h"

namespace uncuda::kernels {

// They come to mean the PrivateUse1 device of that type.
void rewrite_torch_names(Tokens& tokens, const std::string& device_type);

}  // namespace uncuda::kernels
