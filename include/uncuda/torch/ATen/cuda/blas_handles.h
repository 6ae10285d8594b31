// torch's handles for cuBLAS, which CUDAContextLight.h offers.
#pragma once

#include <c10/cuda/CUDAStream.h>
#include <cublasLt.h>
#include <cublas_v2.h>

#include <memory>

namespace at::cuda {
inline namespace virtual_context {

// One for each thread, set to the current stream.
inline cublasHandle_t getCurrentCUDABlasHandle(bool /*setup*/ = true) {
  thread_local const auto handle = [] {
    cublasHandle_t made = nullptr;
    cublasCreate(&made);
    return std::shared_ptr<cublasContext>(made, cublasDestroy);
  }();
  cublasSetStream(handle.get(), c10::cuda::getCurrentCUDAStream());
  return handle.get();
}

inline cublasLtHandle_t getCurrentCUDABlasLtHandle() {
  cublasLtHandle_t handle = nullptr;
  cublasLtCreate(&handle);
  return handle;
}

// No product here needs a workspace.
inline size_t getCUDABlasLtWorkspaceSize() {
  return 0;
}
inline void* getCUDABlasLtWorkspace() {
  return nullptr;
}
inline void clearCublasWorkspaces() {}

}  // namespace virtual_context
}  // namespace at::cuda
