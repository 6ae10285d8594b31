// Cooperative launches, and launches from kernels.
#pragma once

#include "functions.h"

#define cudaStreamTailLaunch ((cudaStream_t)0x3)
#define cudaStreamFireAndForget ((cudaStream_t)0x4)

UNCUDA_CALL(
    cudaLaunchCooperativeKernel, const void* kernel, dim3 grid, dim3 block,
    void** arguments, size_t shared_bytes UNCUDA_OR(0),
    cudaStream_t stream UNCUDA_OR(0));

#ifdef __cplusplus
template <typename... Parameters>
cudaError_t cudaLaunchCooperativeKernel(
    void (*kernel)(Parameters...), dim3 grid, dim3 block, void** arguments,
    size_t shared_bytes = 0, cudaStream_t stream = nullptr) {
  return cudaLaunchCooperativeKernel(
      uncuda::kernels::KernelAddress(kernel).address, grid, block, arguments,
      shared_bytes, stream);
}

UNCUDA_BEGIN_BOTH_SIDES

namespace uncuda::kernels {

// For clang, a launch in device code becomes
// `Child(configuration).after((copy(arguments), 0))`.
struct Child {
  Child(
      dim3 grid, dim3 block, size_t shared_bytes = 0,
      cudaStream_t stream = nullptr)
      : grid(grid), block(block), shared_bytes(shared_bytes), stream(stream) {}

  void after(int call) const;

  dim3 grid;
  dim3 block;
  size_t shared_bytes;
  cudaStream_t stream;
};

}  // namespace uncuda::kernels

// The grid before it in the stream has always ended.
inline void cudaGridDependencySynchronize() {}
inline void cudaTriggerProgrammaticLaunchCompletion() {}

UNCUDA_END_BOTH_SIDES
#endif
