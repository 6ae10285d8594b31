// Statements that stand in for code which cannot run, but may never be needed.
#pragma once

#include <uncuda/kernels/translate.h>

#include "kernels/translator/tokens.h"

namespace uncuda::kernels {

Refusal refusal_at(const Token& token, std::string feature, std::string advice);

// Neither has its last semicolon.
//
// Stops the build if a compiler emits it. The compiler's message then has
// `uncuda-refusal-` in it, and after that the refusal's line in hexadecimal.
std::string refusal_if_emitted(const Refusal& refusal);
// Ends the launch that reaches it.
std::string fault_for(const Refusal& refusal);

}  // namespace uncuda::kernels
