// What needs an NVIDIA GPU itself.
#pragma once

#include <uncuda/kernels/translate.h>

#include "kernels/translator/outline.h"

namespace uncuda::kernels {

std::vector<Refusal> find_refusals(
    const Tokens& tokens, const std::vector<Definition>& definitions);

}  // namespace uncuda::kernels
