// The last error, and the names of errors.
#pragma once

#include <uncuda/kernels/engine.h>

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

}  // namespace uncuda::kernels

inline cudaError_t cudaPeekAtLastError() {
  return static_cast<cudaError_t>(uncuda::kernels::last_error());
}

inline cudaError_t cudaGetLastError() {
  const cudaError_t error = cudaPeekAtLastError();
  uncuda::kernels::last_error() = cudaSuccess;
  return error;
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
