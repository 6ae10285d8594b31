// Spells one instruction of PTX in C++.
#pragma once

#include <optional>

#include "kernels/translator/ptx_text.h"

namespace uncuda::kernels::ptx {

// The operands must be C++ already. `@` stands for our namespace, and
// `uncuda_sink` takes unwanted results. Gives nothing for an unknown form.
std::optional<std::string> spell(Statement instruction, bool is_volatile);

}  // namespace uncuda::kernels::ptx
