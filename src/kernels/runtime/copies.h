// Copies and fills, as a graph's nodes describe them.
#pragma once

#include <uncuda/cuda/parts/copies.h>
#include <uncuda/cuda/parts/graph_types.h>

namespace uncuda::kernels {

cudaMemcpy3DParms plain_copy(
    void* to, const void* from, size_t bytes, cudaMemcpyKind kind);
// Throws if it is invalid. Gives the same copy, between pointers alone.
cudaMemcpy3DParms checked(const cudaMemcpy3DParms& copy);
void check(const cudaMemsetParamsV2& fill);

void run(const cudaMemcpy3DParms& copy);
void run(const cudaMemsetParamsV2& fill);

}  // namespace uncuda::kernels
