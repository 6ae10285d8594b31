// Which variables of a kernel live across a barrier.
#pragma once

#include "kernels/translator/variables.h"

namespace uncuda::kernels {

// The variables declared in `statements` that `later` may use: by name,
// through a pointer, or to compute another one again.
std::set<std::string_view> outliving(
    const Tokens& tokens, const Variables& variables,
    std::span<const Statement> statements, Range later);

}  // namespace uncuda::kernels
