// Choosing a device, and asking about it.
#pragma once

#include <uncuda/kernels/runtime_state.h>

#include <cstdio>
#include <cstdlib>
#include <type_traits>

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

// Fills in the card that `uncuda run` or an activation has described, in the
// order of `Hardware.for_kernels` in uncuda/_sim/hardware.py.
inline void describe_card(cudaDeviceProp& it, int device) {
  char* text = std::getenv("_VIRTUAL_GPU_CARD");
  if (text == nullptr) {
    return;
  }
  const auto read = [&text](auto&... fields) {
    ((fields = static_cast<std::decay_t<decltype(fields)>>(
          std::strtoull(text, &text, 10))),
     ...);
  };
  int devices = 0;
  read(
      it.totalGlobalMem, it.major, it.minor, it.multiProcessorCount,
      it.clockRate, it.memoryClockRate, it.memoryBusWidth, it.l2CacheSize,
      it.maxThreadsPerMultiProcessor, it.sharedMemPerBlock,
      it.sharedMemPerBlockOptin, it.sharedMemPerMultiprocessor,
      it.maxBlocksPerMultiProcessor, devices);
  for (int at = 0, other_bus = 0; at < devices; ++at) {
    read(at == device ? it.pciBusID : other_bus);
  }
  std::snprintf(it.name, sizeof it.name, "%s", *text == ' ' ? text + 1 : text);
}

// What the default card, of capability 8.0, grants a block on request.
inline constexpr size_t kDefaultSharedBytes = size_t{163} * 1024;

// The default card's clock is that of `clock64`. Its cache and memory figures
// are nominal: programs divide by them.
inline cudaDeviceProp device_properties(int device) {
  cudaDeviceProp it{"uncuda virtual GPU"};
  it.major = 8;
  it.multiProcessorCount = processor_count();
  it.totalGlobalMem = total_memory();
  it.totalConstMem = it.regsPerBlock = it.regsPerMultiprocessor = 65536;
  it.sharedMemPerBlock = 48 * 1024;
  it.sharedMemPerBlockOptin = kDefaultSharedBytes;
  it.sharedMemPerMultiprocessor = kDefaultSharedBytes + 1024;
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
  it.pciBusID = device + 1;
  describe_card(it, device);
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
  return error != cudaSuccess ? error
                              : answer(properties, device_properties(device));
}

// Each with the member of cudaDeviceProp that holds it.
#define UNCUDA_ATTRIBUTES(X)                                                 \
  X(cudaDevAttrMaxThreadsPerBlock, 1, maxThreadsPerBlock)                    \
  X(cudaDevAttrMaxBlockDimX, 2, maxThreadsDim[0])                            \
  X(cudaDevAttrMaxBlockDimY, 3, maxThreadsDim[1])                            \
  X(cudaDevAttrMaxBlockDimZ, 4, maxThreadsDim[2])                            \
  X(cudaDevAttrMaxGridDimX, 5, maxGridSize[0])                               \
  X(cudaDevAttrMaxGridDimY, 6, maxGridSize[1])                               \
  X(cudaDevAttrMaxGridDimZ, 7, maxGridSize[2])                               \
  X(cudaDevAttrMaxSharedMemoryPerBlock, 8, sharedMemPerBlock)                \
  X(cudaDevAttrTotalConstantMemory, 9, totalConstMem)                        \
  X(cudaDevAttrWarpSize, 10, warpSize)                                       \
  X(cudaDevAttrMaxRegistersPerBlock, 12, regsPerBlock)                       \
  X(cudaDevAttrClockRate, 13, clockRate)                                     \
  X(cudaDevAttrMultiProcessorCount, 16, multiProcessorCount)                 \
  X(cudaDevAttrIntegrated, 18, integrated)                                   \
  X(cudaDevAttrCanMapHostMemory, 19, canMapHostMemory)                       \
  X(cudaDevAttrComputeMode, 20, computeMode)                                 \
  X(cudaDevAttrConcurrentKernels, 31, concurrentKernels)                     \
  X(cudaDevAttrEccEnabled, 32, ECCEnabled)                                   \
  X(cudaDevAttrPciBusId, 33, pciBusID)                                       \
  X(cudaDevAttrPciDeviceId, 34, pciDeviceID)                                 \
  X(cudaDevAttrMemoryClockRate, 36, memoryClockRate)                         \
  X(cudaDevAttrGlobalMemoryBusWidth, 37, memoryBusWidth)                     \
  X(cudaDevAttrL2CacheSize, 38, l2CacheSize)                                 \
  X(cudaDevAttrMaxThreadsPerMultiProcessor, 39, maxThreadsPerMultiProcessor) \
  X(cudaDevAttrAsyncEngineCount, 40, asyncEngineCount)                       \
  X(cudaDevAttrUnifiedAddressing, 41, unifiedAddressing)                     \
  X(cudaDevAttrPciDomainId, 50, pciDomainID)                                 \
  X(cudaDevAttrComputeCapabilityMajor, 75, major)                            \
  X(cudaDevAttrComputeCapabilityMinor, 76, minor)                            \
  X(cudaDevAttrMaxSharedMemoryPerMultiprocessor, 81,                         \
    sharedMemPerMultiprocessor)                                              \
  X(cudaDevAttrMaxRegistersPerMultiprocessor, 82, regsPerMultiprocessor)     \
  X(cudaDevAttrManagedMemory, 83, managedMemory)                             \
  X(cudaDevAttrIsMultiGpuBoard, 84, isMultiGpuBoard)                         \
  X(cudaDevAttrConcurrentManagedAccess, 89, concurrentManagedAccess)         \
  X(cudaDevAttrCooperativeLaunch, 95, cooperativeLaunch)                     \
  X(cudaDevAttrMaxSharedMemoryPerBlockOptin, 97, sharedMemPerBlockOptin)     \
  X(cudaDevAttrMaxBlocksPerMultiprocessor, 106, maxBlocksPerMultiProcessor)

inline cudaError_t cudaDeviceGetAttribute(
    int* value, cudaDeviceAttr attribute, int device) {
  cudaDeviceProp properties;
  if (const cudaError_t error = cudaGetDeviceProperties(&properties, device)) {
    return error;
  }
#define UNCUDA_CASE(name, number, member) \
  case name:                              \
    return uncuda::kernels::answer<int>(value, properties.member);
  switch (attribute) { UNCUDA_ATTRIBUTES(UNCUDA_CASE) default : break; }
#undef UNCUDA_CASE
  return uncuda::kernels::fail(cudaErrorInvalidValue);
}

// CUDA shows what kernels have printed by now.
inline cudaError_t cudaDeviceSynchronize() {
  std::fflush(stdout);
  return uncuda::kernels::after_waiting();
}
inline cudaError_t cudaThreadSynchronize() {
  return cudaDeviceSynchronize();
}
inline cudaError_t cudaDeviceReset() {
  cudaGetLastError();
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
