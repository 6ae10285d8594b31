// The last error, and the names of errors.
#pragma once

#include <uncuda/kernels/engine.h>
#include <uncuda/kernels/runtime_state.h>

#include "../driver_types.h"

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

inline cudaError_t cudaPeekAtLastError() {
  return uncuda::kernels::after_waiting(
      static_cast<cudaError_t>(uncuda::kernels::last_error()));
}

inline cudaError_t cudaGetLastError() {
  return static_cast<cudaError_t>(uncuda::kernels::take_error());
}

inline const char* cudaGetErrorName(cudaError_t error) {
#define UNCUDA_CASE(name, number, text) \
  case name:                            \
    return #name;
  switch (error) { UNCUDA_ERRORS(UNCUDA_CASE) }
#undef UNCUDA_CASE
  return "unrecognized error code";
}

inline const char* cudaGetErrorString(cudaError_t error) {
#define UNCUDA_CASE(name, number, text) \
  case name:                            \
    return text;
  switch (error) { UNCUDA_ERRORS(UNCUDA_CASE) }
#undef UNCUDA_CASE
  return "unrecognized error code";
}
