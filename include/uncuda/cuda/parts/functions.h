// Calls that take a kernel.
#pragma once

#include "devices.h"
#include "errors.h"
#include "launch_types.h"

UNCUDA_CALL(
    cudaLaunchKernelExC, const cudaLaunchConfig_t* launch, const void* kernel,
    void** arguments);
UNCUDA_CALL(
    cudaFuncSetAttribute, const void* kernel, enum cudaFuncAttribute attribute,
    int value);
UNCUDA_CALL(
    cudaFuncSetCacheConfig, const void* kernel, enum cudaFuncCache cache);
UNCUDA_CALL(
    cudaFuncSetSharedMemConfig, const void* kernel,
    enum cudaSharedMemConfig banks);
UNCUDA_CALL(cudaFuncGetName, const char** name, const void* kernel);
UNCUDA_CALL(cudaFuncGetParamCount, const void* kernel, size_t* count);
UNCUDA_CALL(
    cudaFuncGetParamInfo, const void* kernel, size_t index, size_t* offset,
    size_t* bytes);
UNCUDA_CALL(
    cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, int* blocks,
    const void* kernel, int threads, size_t shared_bytes, unsigned flags);
UNCUDA_CALL(
    cudaOccupancyMaxActiveBlocksPerMultiprocessor, int* blocks,
    const void* kernel, int threads, size_t shared_bytes);
UNCUDA_CALL(
    cudaOccupancyAvailableDynamicSMemPerBlock, size_t* shared_bytes,
    const void* kernel, int blocks, int threads);
UNCUDA_CALL(
    cudaLaunchKernel, const void* kernel, dim3 grid, dim3 block,
    void** arguments, size_t shared_bytes UNCUDA_OR(0),
    cudaStream_t stream UNCUDA_OR(0));

UNCUDA_C cudaError_t uncuda_function_attributes(
    struct cudaFuncAttributes* attributes, const void* kernel,
    int architecture);
// Libraries learn from it which architecture their file was compiled for.
static inline cudaError_t cudaFuncGetAttributes(
    struct cudaFuncAttributes* attributes, const void* kernel) {
#ifdef __CUDA_ARCH_LIST__
  return uncuda_function_attributes(attributes, kernel, __CUDA_ARCH_LIST__);
#else
  return uncuda_function_attributes(attributes, kernel, 800);
#endif
}

#ifdef __cplusplus
#include <initializer_list>
#include <type_traits>
#include <utility>

namespace uncuda::kernels {

struct ParameterType {
  unsigned bytes;
  unsigned alignment;
};
using KernelCaller = void (*)(const void* kernel, void** arguments);
// Lets a kernel that clang has not compiled be launched by its address.
void note_kernel(
    const void* kernel, KernelCaller call,
    std::initializer_list<ParameterType> types);

template <typename... Parameters, size_t... kAt>
void call_with(
    void (*kernel)(Parameters...), [[maybe_unused]] void** arguments,
    std::index_sequence<kAt...>) {
  kernel(*static_cast<std::remove_reference_t<Parameters>*>(arguments[kAt])...);
}

// Notes a kernel's type as that is cast away. Without clang, the translator
// puts it into casts to `void*`.
struct KernelAddress {
  // For what only has a kernel's name, or is an address already.
  template <typename Other>
  KernelAddress(Other other) : address((const void*)other) {}
  template <typename... Parameters>
  __attribute__((always_inline)) KernelAddress(void (*kernel)(Parameters...))
      : address(reinterpret_cast<const void*>(kernel)) {
#ifndef __CUDA__
    if constexpr ((std::is_copy_constructible_v<Parameters> && ...)) {
      const KernelCaller call = [](const void* it, void** arguments) {
        call_with(
            reinterpret_cast<void (*)(Parameters...)>(const_cast<void*>(it)),
            arguments, std::index_sequence_for<Parameters...>());
      };
      note_kernel(
          address, call,
          {ParameterType{sizeof(Parameters), alignof(Parameters)}...});
    }
#endif
  }
  operator void*() const {
    return const_cast<void*>(address);
  }

  const void* address;
};

// In a namespace, so that clang does not take it for the function that
// `<<<...>>>` calls.
namespace typed {
template <typename... Parameters>
cudaError_t cudaLaunchKernel(
    void (*kernel)(Parameters...), dim3 grid, dim3 block, void** arguments,
    size_t shared_bytes = 0, cudaStream_t stream = nullptr) {
  return ::cudaLaunchKernel(
      KernelAddress(kernel).address, grid, block, arguments, shared_bytes,
      stream);
}
}  // namespace typed
}  // namespace uncuda::kernels

using uncuda::kernels::typed::cudaLaunchKernel;

#ifdef __CUDA__
// clang makes `<<<...>>>` call this, and uncuda-lower redirects it.
extern "C" unsigned __cudaPushCallConfiguration(
    dim3 grid, dim3 block, size_t shared_bytes = 0, void* stream = nullptr);
#endif

template <typename... Parameters, typename... Arguments>
cudaError_t cudaLaunchKernelEx(
    const cudaLaunchConfig_t* launch, void (*kernel)(Parameters...),
    Arguments&&... arguments) {
  return [&](Parameters... converted) {
    void* addresses[] = {
        const_cast<void*>(
            static_cast<const void*>(__builtin_addressof(converted)))...,
        nullptr};
    return cudaLaunchKernelExC(
        launch, uncuda::kernels::KernelAddress(kernel).address, addresses);
  }(std::forward<Arguments>(arguments)...);
}

template <typename Kernel>
cudaError_t cudaFuncSetAttribute(
    Kernel kernel, cudaFuncAttribute attribute, int value) {
  return cudaFuncSetAttribute(
      uncuda::kernels::KernelAddress(kernel).address, attribute, value);
}
template <typename Kernel>
cudaError_t cudaFuncSetCacheConfig(Kernel kernel, cudaFuncCache cache) {
  return cudaFuncSetCacheConfig(
      uncuda::kernels::KernelAddress(kernel).address, cache);
}
template <typename Kernel>
cudaError_t cudaFuncSetSharedMemConfig(
    Kernel kernel, cudaSharedMemConfig banks) {
  return cudaFuncSetSharedMemConfig(
      uncuda::kernels::KernelAddress(kernel).address, banks);
}
template <typename Kernel>
cudaError_t cudaFuncGetName(const char** name, Kernel kernel) {
  return cudaFuncGetName(name, uncuda::kernels::KernelAddress(kernel).address);
}
template <typename Kernel>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    int* blocks, Kernel kernel, int threads, size_t shared_bytes,
    unsigned flags) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
      blocks, uncuda::kernels::KernelAddress(kernel).address, threads,
      shared_bytes, flags);
}
template <typename Kernel>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(
    int* blocks, Kernel kernel, int threads, size_t shared_bytes) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(
      blocks, uncuda::kernels::KernelAddress(kernel).address, threads,
      shared_bytes);
}
template <typename Kernel>
cudaError_t cudaOccupancyAvailableDynamicSMemPerBlock(
    size_t* shared_bytes, Kernel kernel, int blocks, int threads) {
  return cudaOccupancyAvailableDynamicSMemPerBlock(
      shared_bytes, uncuda::kernels::KernelAddress(kernel).address, blocks,
      threads);
}
template <typename Kernel>
cudaError_t cudaFuncGetAttributes(
    cudaFuncAttributes* attributes, Kernel kernel) {
  return cudaFuncGetAttributes(
      attributes, uncuda::kernels::KernelAddress(kernel).address);
}

template <typename Kernel, typename SharedBytes>
cudaError_t cudaOccupancyMaxPotentialBlockSizeVariableSMemWithFlags(
    int* blocks, int* threads, Kernel kernel, SharedBytes shared_bytes_for,
    int most_threads = 0, unsigned = 0) {
  constexpr int kMost = uncuda::kernels::kMaxBlockThreads;
  if (blocks == nullptr || threads == nullptr) {
    return uncuda::kernels::fail(cudaErrorInvalidValue);
  }
  int fits = 0;
  *threads = most_threads > 0 && most_threads < kMost ? most_threads : kMost;
  while (*threads > 0 &&
         cudaOccupancyMaxActiveBlocksPerMultiprocessor(
             &fits, kernel, *threads, shared_bytes_for(*threads)) ==
             cudaSuccess &&
         fits == 0) {
    *threads = (*threads - 1) / warpSize * warpSize;
  }
  const cudaError_t error = cudaDeviceGetAttribute(
      blocks, cudaDevAttrMultiProcessorCount,
      uncuda::kernels::device_hooks().current());
  *blocks *= fits;
  return error;
}
template <typename Kernel, typename SharedBytes>
cudaError_t cudaOccupancyMaxPotentialBlockSizeVariableSMem(
    int* blocks, int* threads, Kernel kernel, SharedBytes shared_bytes_for,
    int most_threads = 0) {
  return cudaOccupancyMaxPotentialBlockSizeVariableSMemWithFlags(
      blocks, threads, kernel, shared_bytes_for, most_threads);
}
template <typename Kernel>
cudaError_t cudaOccupancyMaxPotentialBlockSizeWithFlags(
    int* blocks, int* threads, Kernel kernel, size_t shared_bytes = 0,
    int most_threads = 0, unsigned = 0) {
  return cudaOccupancyMaxPotentialBlockSizeVariableSMem(
      blocks, threads, kernel, [=](int) { return shared_bytes; }, most_threads);
}
template <typename Kernel>
cudaError_t cudaOccupancyMaxPotentialBlockSize(
    int* blocks, int* threads, Kernel kernel, size_t shared_bytes = 0,
    int most_threads = 0) {
  return cudaOccupancyMaxPotentialBlockSizeWithFlags(
      blocks, threads, kernel, shared_bytes, most_threads);
}
#endif
