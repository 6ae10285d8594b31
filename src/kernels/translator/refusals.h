// What needs an NVIDIA GPU itself.
#pragma once

#include <uncuda/kernels/translate.h>

#include "kernels/translator/tokens.h"

namespace uncuda::kernels {

std::vector<Refusal> find_refusals(const Tokens& tokens);

}  // namespace uncuda::kernels
