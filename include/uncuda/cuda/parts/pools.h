// Allocation in the order of a stream.
#pragma once

#include "calls.h"
#include "memory_types.h"

UNCUDA_CALL(
    cudaMallocFromPoolAsync, void** memory, size_t bytes, cudaMemPool_t pool,
    cudaStream_t stream);
UNCUDA_CALL(cudaMallocAsync, void** memory, size_t bytes, cudaStream_t stream);
UNCUDA_CALL(cudaFreeAsync, void* memory, cudaStream_t stream);
UNCUDA_CALL(
    cudaMemPoolCreate, cudaMemPool_t* pool,
    const struct cudaMemPoolProps* properties);
UNCUDA_CALL(cudaMemPoolDestroy, cudaMemPool_t pool);
UNCUDA_CALL(cudaMemPoolTrimTo, cudaMemPool_t pool, size_t bytes);
UNCUDA_CALL(
    cudaMemGetDefaultMemPool, cudaMemPool_t* pool,
    struct cudaMemLocation* location, enum cudaMemAllocationType type);
UNCUDA_CALL(
    cudaMemGetMemPool, cudaMemPool_t* pool, struct cudaMemLocation* location,
    enum cudaMemAllocationType type);
UNCUDA_CALL(
    cudaMemSetMemPool, struct cudaMemLocation* location,
    enum cudaMemAllocationType type, cudaMemPool_t pool);
UNCUDA_CALL(cudaDeviceGetDefaultMemPool, cudaMemPool_t* pool, int device);
UNCUDA_CALL(cudaDeviceGetMemPool, cudaMemPool_t* pool, int device);
UNCUDA_CALL(cudaDeviceSetMemPool, int device, cudaMemPool_t pool);
UNCUDA_CALL(
    cudaMemPoolSetAttribute, cudaMemPool_t pool, enum cudaMemPoolAttr attribute,
    void* value);
UNCUDA_CALL(
    cudaMemPoolGetAttribute, cudaMemPool_t pool, enum cudaMemPoolAttr attribute,
    void* value);
UNCUDA_CALL(
    cudaMemPoolSetAccess, cudaMemPool_t pool,
    const struct cudaMemAccessDesc* grants, size_t count);
UNCUDA_CALL(
    cudaMemPoolGetAccess, enum cudaMemAccessFlags* flags, cudaMemPool_t pool,
    struct cudaMemLocation* location);

#ifdef __cplusplus
template <typename T>
cudaError_t cudaMallocAsync(T** memory, size_t bytes, cudaStream_t stream) {
  return cudaMallocAsync((void**)(void*)memory, bytes, stream);
}
template <typename T>
cudaError_t cudaMallocAsync(
    T** memory, size_t bytes, cudaMemPool_t pool, cudaStream_t stream) {
  return cudaMallocFromPoolAsync((void**)(void*)memory, bytes, pool, stream);
}
template <typename T>
cudaError_t cudaMallocFromPoolAsync(
    T** memory, size_t bytes, cudaMemPool_t pool, cudaStream_t stream) {
  return cudaMallocFromPoolAsync((void**)(void*)memory, bytes, pool, stream);
}
#endif
