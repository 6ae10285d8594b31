// This folder stands in for those of torch's CUDA headers that need its CUDA
// libraries. The others, such as Atomic.cuh, are used as they are.
#pragma once

#include <c10/cuda/CUDADeviceAssertionHost.h>
#include <c10/cuda/CUDAMacros.h>
#include <c10/macros/Macros.h>
#include <c10/util/Exception.h>
#include <c10/util/irange.h>
#include <cuda.h>
#include <cuda_runtime.h>

namespace c10 {
inline namespace virtual_errors {

// For programs that throw or catch it. torch's own checks throw its base.
struct CUDAError : Error {
  using Error::Error;
};

}  // namespace virtual_errors

namespace cuda {
inline namespace virtual_gpu {

inline void c10_cuda_check_implementation(
    std::int32_t code, const char* file, const char* function,
    std::uint32_t line, bool /*with_assertions*/) {
  if (const auto error = static_cast<cudaError_t>(code); error != cudaSuccess) {
    (void)cudaGetLastError();
    throw Error(
        {function, file, line}, str("CUDA error: ", cudaGetErrorString(error),
                                    ::uncuda::kernels::error_details(error)));
  }
}

}  // namespace virtual_gpu
}  // namespace cuda
}  // namespace c10

#define C10_CUDA_CHECK(EXPR)                               \
  do {                                                     \
    const cudaError_t uncuda_error = EXPR;                 \
    ::c10::cuda::c10_cuda_check_implementation(            \
        uncuda_error, __FILE__, __func__, __LINE__, true); \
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

// The last two arguments are for TORCH_DSA_KERNEL_ARGS.
#define TORCH_DSA_KERNEL_LAUNCH(kernel, blocks, threads, bytes, stream, ...) \
  do {                                                                       \
    kernel<<<blocks, threads, bytes, stream>>>(__VA_ARGS__, nullptr, 0);     \
    C10_CUDA_KERNEL_LAUNCH_CHECK();                                          \
  } while (0)
