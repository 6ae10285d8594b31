// CUDA arrays, and copies to and from them. Offsets and widths are in bytes.
#pragma once

#include "array_types.h"
#include "errors.h"
#include "memory_types.h"

UNCUDA_CALL_FOR(
    struct cudaChannelFormatDesc, cudaCreateChannelDesc, int x, int y, int z,
    int w, enum cudaChannelFormatKind kind);
UNCUDA_CALL(
    cudaMallocArray, cudaArray_t* array,
    const struct cudaChannelFormatDesc* format, size_t width,
    size_t height UNCUDA_OR(0), unsigned flags UNCUDA_OR(0));
UNCUDA_CALL(
    cudaMalloc3DArray, cudaArray_t* array,
    const struct cudaChannelFormatDesc* format, struct cudaExtent extent,
    unsigned flags UNCUDA_OR(0));
UNCUDA_CALL(
    cudaMallocMipmappedArray, cudaMipmappedArray_t* mipmap,
    const struct cudaChannelFormatDesc* format, struct cudaExtent extent,
    unsigned levels, unsigned flags UNCUDA_OR(0));
UNCUDA_CALL(
    cudaGetMipmappedArrayLevel, cudaArray_t* array,
    cudaMipmappedArray_const_t mipmap, unsigned level);
UNCUDA_CALL(cudaFreeArray, cudaArray_t array);
UNCUDA_CALL(cudaFreeMipmappedArray, cudaMipmappedArray_t mipmap);
UNCUDA_CALL(
    cudaArrayGetInfo, struct cudaChannelFormatDesc* format,
    struct cudaExtent* extent, unsigned* flags, cudaArray_t array);
UNCUDA_CALL(
    cudaGetChannelDesc, struct cudaChannelFormatDesc* format,
    cudaArray_const_t array);

#define UNCUDA_ARRAY_COPY(name, ...)                        \
  UNCUDA_CALL(name, __VA_ARGS__, enum cudaMemcpyKind kind); \
  UNCUDA_CALL(                                              \
      name##Async, __VA_ARGS__, enum cudaMemcpyKind kind,   \
      cudaStream_t stream UNCUDA_OR(0))
UNCUDA_ARRAY_COPY(
    cudaMemcpy2DToArray, cudaArray_t to, size_t x, size_t y, const void* from,
    size_t pitch, size_t width, size_t height);
UNCUDA_ARRAY_COPY(
    cudaMemcpy2DFromArray, void* to, size_t pitch, cudaArray_const_t from,
    size_t x, size_t y, size_t width, size_t height);
UNCUDA_ARRAY_COPY(
    cudaMemcpyToArray, cudaArray_t to, size_t x, size_t y, const void* from,
    size_t bytes);
UNCUDA_ARRAY_COPY(
    cudaMemcpyFromArray, void* to, cudaArray_const_t from, size_t x, size_t y,
    size_t bytes);
#undef UNCUDA_ARRAY_COPY
UNCUDA_CALL(
    cudaMemcpy2DArrayToArray, cudaArray_t to, size_t to_x, size_t to_y,
    cudaArray_const_t from, size_t from_x, size_t from_y, size_t width,
    size_t height,
    enum cudaMemcpyKind kind UNCUDA_OR(cudaMemcpyDeviceToDevice));
UNCUDA_CALL(
    cudaMemcpyArrayToArray, cudaArray_t to, size_t to_x, size_t to_y,
    cudaArray_const_t from, size_t from_x, size_t from_y, size_t bytes,
    enum cudaMemcpyKind kind UNCUDA_OR(cudaMemcpyDeviceToDevice));
