// Choosing a device, and asking about it.
#pragma once

#include <uncuda/kernels/runtime_state.h>

#include <cstdio>

#include "errors.h"

namespace uncuda::kernels {

inline cudaError_t require_device(int device) {
  return require(
      device >= 0 && device < device_hooks().count(), cudaErrorInvalidDevice);
}

template <typename T>
cudaError_t answer(T* to, T value) {
  if (to != nullptr) {
    *to = value;
  }
  return require(to != nullptr);
}

// The limits are those of compute capability 8.0. The clock is that of
// `clock64`. The cache and memory figures are nominal: programs divide by them.
inline cudaDeviceProp device_properties() {
  cudaDeviceProp it{"uncuda virtual GPU"};
  it.major = 8;
  it.multiProcessorCount = processor_count();
  it.totalGlobalMem = total_memory();
  it.totalConstMem = it.regsPerBlock = it.regsPerMultiprocessor = 65536;
  it.sharedMemPerBlock = 48 * 1024;
  it.sharedMemPerBlockOptin = kMaxSharedBytes;
  it.sharedMemPerMultiprocessor = kMaxSharedBytes + 1024;
  it.warpSize = warpSize;
  it.maxThreadsPerBlock = kMaxBlockThreads;
  it.maxThreadsPerMultiProcessor = 2048;
  it.maxBlocksPerMultiProcessor = 32;
  it.maxThreadsDim[0] = kMaxBlock.x;
  it.maxThreadsDim[1] = kMaxBlock.y;
  it.maxThreadsDim[2] = kMaxBlock.z;
  it.maxGridSize[0] = kMaxGrid.x;
  it.maxGridSize[1] = kMaxGrid.y;
  it.maxGridSize[2] = kMaxGrid.z;
  it.clockRate = it.memoryClockRate = 1000000;
  it.memoryBusWidth = 128;
  it.l2CacheSize = 1 << 20;
  it.canMapHostMemory = it.unifiedAddressing = it.managedMemory =
      it.concurrentManagedAccess = 1;
  return it;
}

}  // namespace uncuda::kernels

inline cudaError_t cudaGetDeviceCount(int* count) {
  return uncuda::kernels::answer(
      count, uncuda::kernels::device_hooks().count());
}
inline cudaError_t cudaGetDevice(int* device) {
  return uncuda::kernels::answer(
      device, uncuda::kernels::device_hooks().current());
}
inline cudaError_t cudaSetDevice(int device) {
  const cudaError_t error = uncuda::kernels::require_device(device);
  if (error == cudaSuccess) {
    uncuda::kernels::device_hooks().select(device);
  }
  return error;
}

inline cudaError_t cudaGetDeviceProperties(
    cudaDeviceProp* properties, int device) {
  using namespace uncuda::kernels;
  const cudaError_t error = require_device(device);
  return error != cudaSuccess ? error : answer(properties, device_properties());
}

inline cudaError_t cudaDeviceGetAttribute(
    int* value, cudaDeviceAttr attribute, int device) {
  cudaDeviceProp properties;
  if (const cudaError_t error = cudaGetDeviceProperties(&properties, device)) {
    return error;
  }
#define UNCUDA_CASE(name, number, member) \
  case name:                              \
    return uncuda::kernels::answer<int>(value, properties.member);
  switch (attribute) { UNCUDA_ATTRIBUTES(UNCUDA_CASE) }
#undef UNCUDA_CASE
  return uncuda::kernels::fail(cudaErrorInvalidValue);
}

// CUDA shows what kernels have printed by now.
inline cudaError_t cudaDeviceSynchronize() {
  std::fflush(stdout);
  return cudaSuccess;
}
inline cudaError_t cudaThreadSynchronize() {
  return cudaDeviceSynchronize();
}
inline cudaError_t cudaDeviceReset() {
  return cudaDeviceSynchronize();
}
inline cudaError_t cudaSetDeviceFlags(unsigned) {
  return cudaSuccess;
}
inline cudaError_t cudaDeviceSetLimit(cudaLimit, size_t) {
  return cudaSuccess;
}
inline cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache) {
  return cudaSuccess;
}
inline cudaError_t cudaDeviceCanAccessPeer(int* can, int device, int peer) {
  return uncuda::kernels::answer<int>(can, device != peer);
}
inline cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned) {
  return uncuda::kernels::require_device(peer);
}
inline cudaError_t cudaRuntimeGetVersion(int* version) {
  return uncuda::kernels::answer(version, CUDART_VERSION);
}
inline cudaError_t cudaDriverGetVersion(int* version) {
  return cudaRuntimeGetVersion(version);
}
