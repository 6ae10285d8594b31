// The last error, and the names of errors.
#pragma once

#include "calls.h"

UNCUDA_CALL(cudaPeekAtLastError, void);
UNCUDA_CALL(cudaGetLastError, void);
UNCUDA_CALL_FOR(const char*, cudaGetErrorName, cudaError_t error);
UNCUDA_CALL_FOR(const char*, cudaGetErrorString, cudaError_t error);

#ifdef __cplusplus
#include <uncuda/kernels/runtime_state.h>

namespace uncuda::kernels {

inline cudaError_t fail(cudaError_t error) {
  last_error() = error;
  return error;
}

inline cudaError_t require(
    bool holds, cudaError_t otherwise = cudaErrorInvalidValue) {
  return holds ? cudaSuccess : fail(otherwise);
}

// What a call that waits for the GPU returns, given its own result.
inline cudaError_t after_waiting(cudaError_t own = cudaSuccess) {
  const int fault = pending_fault();
  return fault != 0 ? static_cast<cudaError_t>(fault) : own;
}

}  // namespace uncuda::kernels
#endif
