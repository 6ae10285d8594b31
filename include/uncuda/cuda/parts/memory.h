// Allocation.
#pragma once

#include "errors.h"
#include "memory_types.h"

UNCUDA_CALL(cudaMalloc, void** memory, size_t bytes);
UNCUDA_CALL(
    cudaMallocManaged, void** memory, size_t bytes,
    unsigned flags UNCUDA_OR(cudaMemAttachGlobal));
UNCUDA_CALL(cudaHostAlloc, void** memory, size_t bytes, unsigned flags);
UNCUDA_CALL(cudaMallocHost, void** memory, size_t bytes);
UNCUDA_CALL(
    cudaMallocPitch, void** memory, size_t* pitch, size_t width, size_t height);
UNCUDA_CALL(
    cudaMalloc3D, struct cudaPitchedPtr* memory, struct cudaExtent extent);
UNCUDA_CALL(cudaFree, void* memory);
UNCUDA_CALL(cudaFreeHost, void* memory);
UNCUDA_CALL(cudaHostRegister, void* memory, size_t bytes, unsigned flags);
UNCUDA_CALL(cudaHostUnregister, void* memory);
UNCUDA_CALL(
    cudaHostGetDevicePointer, void** on_device, void* on_host, unsigned flags);
UNCUDA_CALL(cudaHostGetFlags, unsigned* flags, void* memory);
UNCUDA_CALL(cudaMemGetInfo, size_t* free, size_t* total);
UNCUDA_CALL(
    cudaPointerGetAttributes, struct cudaPointerAttributes* attributes,
    const void* address);

// These say where memory should be, and all of it is the host's.
UNCUDA_CALL(
    cudaMemPrefetchAsync_v2, const void* memory, size_t bytes,
    struct cudaMemLocation location, unsigned flags,
    cudaStream_t stream UNCUDA_OR(0));
UNCUDA_CALL(
    cudaMemPrefetchAsync, const void* memory, size_t bytes, int device,
    cudaStream_t stream UNCUDA_OR(0));
UNCUDA_CALL(
    cudaMemAdvise_v2, const void* memory, size_t bytes,
    enum cudaMemoryAdvise advice, struct cudaMemLocation location);
UNCUDA_CALL(
    cudaMemAdvise, const void* memory, size_t bytes,
    enum cudaMemoryAdvise advice, int device);
UNCUDA_CALL(
    cudaStreamAttachMemAsync, cudaStream_t stream, const volatile void* memory,
    size_t bytes UNCUDA_OR(0), unsigned flags UNCUDA_OR(cudaMemAttachSingle));

#ifdef __cplusplus
template <typename T>
UNCUDA_ANYWHERE cudaError_t cudaMalloc(T** memory, size_t bytes) {
  return cudaMalloc((void**)(void*)memory, bytes);
}
template <typename T>
cudaError_t cudaMallocManaged(
    T** memory, size_t bytes, unsigned flags = cudaMemAttachGlobal) {
  return cudaMallocManaged((void**)(void*)memory, bytes, flags);
}
template <typename T>
cudaError_t cudaHostAlloc(T** memory, size_t bytes, unsigned flags) {
  return cudaHostAlloc((void**)(void*)memory, bytes, flags);
}
template <typename T>
cudaError_t cudaMallocHost(T** memory, size_t bytes, unsigned flags = 0) {
  return cudaHostAlloc((void**)(void*)memory, bytes, flags);
}
template <typename T>
cudaError_t cudaMallocPitch(
    T** memory, size_t* pitch, size_t width, size_t height) {
  return cudaMallocPitch((void**)(void*)memory, pitch, width, height);
}
template <typename T>
cudaError_t cudaHostGetDevicePointer(
    T** memory, void* on_host, unsigned flags) {
  return cudaHostGetDevicePointer((void**)(void*)memory, on_host, flags);
}

// As CUDA 13 has them.
inline cudaError_t cudaMemPrefetchAsync(
    const void* memory, size_t bytes, cudaMemLocation location, unsigned flags,
    cudaStream_t stream = 0) {
  return cudaMemPrefetchAsync_v2(memory, bytes, location, flags, stream);
}
inline cudaError_t cudaMemAdvise(
    const void* memory, size_t bytes, cudaMemoryAdvise advice,
    cudaMemLocation location) {
  return cudaMemAdvise_v2(memory, bytes, advice, location);
}
#endif
