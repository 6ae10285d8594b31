// `kernel<<<configuration>>>(arguments)`.
#pragma once

#include <optional>

#include "kernels/translator/tokens.h"

namespace uncuda::kernels {

// The configuration, if a launch's brackets open here. nvcc allows spaces in
// them. Three `>` and the arguments follow it.
std::optional<Range> launch_at(const Tokens& tokens, Index at);

// Removes those spaces, and gives `{x, y}` its type, both of which clang needs.
void join_launch_brackets(Tokens& tokens);

// Makes each launch plain C++: see `Configured` in grid.h.
void rewrite_launches(Tokens& tokens);

}  // namespace uncuda::kernels
