// Cuts a kernel at its barriers into loops over the threads of a block.
#pragma once

#include <optional>

#include "kernels/translator/outline.h"

namespace uncuda::kernels {

struct SplitKernel {
  // For one block, which is named `uncuda_block`.
  std::string code;
  // Whether it stores anything for each thread.
  bool has_thread_state;
};

// Nothing unless every thread that is still running must reach each barrier.
std::optional<SplitKernel> split_kernel(
    const Tokens& tokens, const Outline& outline, const Definition& kernel);

}  // namespace uncuda::kernels
