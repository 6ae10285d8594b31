// The calls of CUDA's driver, and those of its runtime that uncuda lacks.
#pragma once

#include <uncuda/kernels/translate.h>

#include "kernels/translator/tokens.h"

namespace uncuda::kernels {

struct MissingCalls {
  std::vector<Refusal> certain;
  // In inline functions, templates and system headers. These calls have been
  // replaced, and stop the build only if they are used.
  std::vector<Refusal> if_used;
};

MissingCalls replace_missing_calls(Tokens& tokens);

}  // namespace uncuda::kernels
