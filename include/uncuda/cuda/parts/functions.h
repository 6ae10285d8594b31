// Calls that take a kernel.
#pragma once

#include <utility>

#include "devices.h"

namespace uncuda::kernels {

// No card gets less than the default one, so that a smaller card stops nothing.
inline size_t most_shared_bytes() {
  const size_t on_card = device_properties(0).sharedMemPerBlockOptin;
  return on_card > kDefaultSharedBytes ? on_card : kDefaultSharedBytes;
}

}  // namespace uncuda::kernels

template <typename Kernel>
cudaError_t cudaFuncSetAttribute(
    Kernel*, cudaFuncAttribute attribute, int value) {
  return uncuda::kernels::require(
      attribute != cudaFuncAttributeMaxDynamicSharedMemorySize ||
      static_cast<size_t>(value) <= uncuda::kernels::most_shared_bytes());
}

template <typename Kernel>
cudaError_t cudaFuncSetCacheConfig(Kernel*, cudaFuncCache) {
  return cudaSuccess;
}

template <typename Kernel>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, Kernel*) {
  *attributes = {};
  attributes->maxThreadsPerBlock = uncuda::kernels::kMaxBlockThreads;
  attributes->maxDynamicSharedSizeBytes = uncuda::kernels::most_shared_bytes();
  attributes->ptxVersion = attributes->binaryVersion = 80;
  return cudaSuccess;
}

// A processor runs one block at a time.
template <typename Kernel>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(
    int* blocks, Kernel, int threads, size_t shared_bytes) {
  using namespace uncuda::kernels;
  *blocks =
      threads <= int{kMaxBlockThreads} && shared_bytes <= most_shared_bytes();
  return require(threads > 0);
}

template <typename Kernel>
cudaError_t cudaOccupancyMaxPotentialBlockSize(
    int* blocks, int* threads, Kernel, size_t = 0, int most_threads = 0) {
  constexpr int kMost = uncuda::kernels::kMaxBlockThreads;
  *blocks = uncuda::kernels::processor_count();
  *threads = most_threads > 0 && most_threads < kMost ? most_threads : kMost;
  return cudaSuccess;
}

#ifdef __CUDA__
// clang makes `<<<...>>>` call these, and uncuda-lower redirects them.
extern "C" unsigned __cudaPushCallConfiguration(
    dim3 grid, dim3 block, size_t shared_bytes = 0, void* stream = nullptr);
extern "C" cudaError_t cudaLaunchKernel(
    const void* kernel, dim3 grid, dim3 block, void** arguments,
    size_t shared_bytes = 0, cudaStream_t stream = nullptr);

// In a namespace, so that clang does not take it for the function above.
namespace uncuda::kernels::typed {
template <typename... Parameters>
cudaError_t cudaLaunchKernel(
    void (*kernel)(Parameters...), dim3 grid, dim3 block, void** arguments,
    size_t shared_bytes = 0, cudaStream_t stream = nullptr) {
  return ::cudaLaunchKernel(
      reinterpret_cast<const void*>(kernel), grid, block, arguments,
      shared_bytes, stream);
}
}  // namespace uncuda::kernels::typed
using uncuda::kernels::typed::cudaLaunchKernel;
#else
namespace uncuda::kernels {

template <typename... Parameters, size_t... kAt>
void call_with(
    void (*kernel)(Parameters...), [[maybe_unused]] void** arguments,
    std::index_sequence<kAt...>) {
  kernel(*static_cast<Parameters*>(arguments[kAt])...);
}

}  // namespace uncuda::kernels

template <typename... Parameters>
cudaError_t cudaLaunchKernel(
    void (*kernel)(Parameters...), dim3 grid, dim3 block, void** arguments,
    size_t shared_bytes = 0, cudaStream_t stream = nullptr) {
  using namespace uncuda::kernels;
  uncuda_push_configuration(grid, block, shared_bytes, stream);
  call_with(kernel, arguments, std::index_sequence_for<Parameters...>());
  return static_cast<cudaError_t>(result_of_launch());
}

template <typename Void, typename = std::enable_if_t<std::is_void_v<Void>>>
cudaError_t cudaLaunchKernel(
    Void*, dim3, dim3, void**, size_t = 0, cudaStream_t = nullptr) {
  static_assert(
      !std::is_void_v<Void>,
      "uncuda needs the kernel's type: pass it without the cast to void*");
  return cudaErrorInvalidDeviceFunction;
}
#endif
