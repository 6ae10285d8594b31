// This folder stands in for those of torch's CUDA headers that need its CUDA
// libraries. The others, such as Atomic.cuh, are used as they are.
#pragma once

#include <c10/cuda/CUDAMacros.h>
#include <c10/util/Exception.h>
#include <c10/util/irange.h>
#include <cuda.h>
#include <cuda_runtime.h>

#define C10_CUDA_CHECK(EXPR)                                       \
  do {                                                             \
    const cudaError_t uncuda_error = EXPR;                         \
    if (uncuda_error != cudaSuccess) {                             \
      (void)cudaGetLastError();                                    \
      TORCH_CHECK(                                                 \
          false, "CUDA error: ", cudaGetErrorString(uncuda_error), \
          ::uncuda::kernels::error_details(uncuda_error));         \
    }                                                              \
  } while (0)

#define C10_CUDA_CHECK_WARN(EXPR)                                     \
  do {                                                                \
    const cudaError_t uncuda_error = EXPR;                            \
    if (uncuda_error != cudaSuccess) {                                \
      (void)cudaGetLastError();                                       \
      TORCH_WARN("CUDA warning: ", cudaGetErrorString(uncuda_error)); \
    }                                                                 \
  } while (0)

#define C10_CUDA_ERROR_HANDLED(EXPR) EXPR
#define C10_CUDA_CLEAR_ERROR() (void)cudaGetLastError()
#define C10_CUDA_IGNORE_ERROR(EXPR) ((void)(EXPR), C10_CUDA_CLEAR_ERROR())
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(cudaGetLastError())
