// Cooperative launches, and the work that kernels give to streams.
#pragma once

#include "kernels/runtime/graph.h"

namespace uncuda::kernels {

bool is_cooperative(const Attributes& attributes);
// Throws unless the card could hold all of its blocks at once.
void need_room_for(const cudaKernelNodeParamsV2& launch);

// In a kernel: has the work run once the grid has ended.
void defer(cudaStream_t stream, Work work);

}  // namespace uncuda::kernels
