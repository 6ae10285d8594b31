// Launches, as a graph's nodes describe them.
#pragma once

#include <uncuda/cuda/parts/functions.h>

#include "kernels/runtime/graph.h"

namespace uncuda::kernels {

cudaGraphNodeParams launch_of(
    const void* kernel, dim3 grid, dim3 block, void** arguments,
    std::size_t shared_bytes);
// Makes it point to copies of its arguments, which last as long as the result.
std::shared_ptr<void> keep_arguments(cudaKernelNodeParamsV2& launch);
void run(const cudaKernelNodeParamsV2& launch, const Attributes& attributes);

}  // namespace uncuda::kernels
