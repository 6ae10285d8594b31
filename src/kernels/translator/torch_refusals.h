// The parts of torch's CUDA libraries that the virtual GPU lacks.
#pragma once

#include <uncuda/kernels/translate.h>

#include "kernels/translator/tokens.h"

namespace uncuda::kernels {

std::vector<Refusal> find_torch_refusals(const Tokens& tokens);

}  // namespace uncuda::kernels
