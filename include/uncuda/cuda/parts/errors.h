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
#define UNCUDA_CASE(name, number) \
  case name:                      \
    return #name;
  switch (error) { UNCUDA_ERRORS(UNCUDA_CASE) }
#undef UNCUDA_CASE
  return "unrecognized error code";
}

#define UNCUDA_ERROR_TEXTS(X)                                                 \
  X(cudaSuccess, 0, "no error")                                               \
  X(cudaErrorInvalidValue, 1, "invalid argument")                             \
  X(cudaErrorMemoryAllocation, 2, "out of memory")                            \
  X(cudaErrorInitializationError, 3, "initialization error")                  \
  X(cudaErrorCudartUnloading, 4, "driver shutting down")                      \
  X(cudaErrorInvalidConfiguration, 9, "invalid configuration argument")       \
  X(cudaErrorInvalidPitchValue, 12, "invalid pitch argument")                 \
  X(cudaErrorInvalidSymbol, 13, "invalid device symbol")                      \
  X(cudaErrorInvalidDevicePointer, 17, "invalid device pointer")              \
  X(cudaErrorInvalidMemcpyDirection, 21, "invalid copy direction for memcpy") \
  X(cudaErrorInsufficientDriver, 35,                                          \
    "CUDA driver version is insufficient for CUDA runtime version")           \
  X(cudaErrorInvalidDeviceFunction, 98, "invalid device function")            \
  X(cudaErrorNoDevice, 100, "no CUDA-capable device is detected")             \
  X(cudaErrorInvalidDevice, 101, "invalid device ordinal")                    \
  X(cudaErrorNoKernelImageForDevice, 209,                                     \
    "no kernel image is available for execution on the device")               \
  X(cudaErrorInvalidResourceHandle, 400, "invalid resource handle")           \
  X(cudaErrorNotReady, 600, "device not ready")                               \
  X(cudaErrorIllegalAddress, 700, "an illegal memory access was encountered") \
  X(cudaErrorLaunchOutOfResources, 701,                                       \
    "too many resources requested for launch")                                \
  X(cudaErrorLaunchTimeout, 702, "the launch timed out and was terminated")   \
  X(cudaErrorPeerAccessAlreadyEnabled, 704, "peer access is already enabled") \
  X(cudaErrorPeerAccessNotEnabled, 705, "peer access has not been enabled")   \
  X(cudaErrorAssert, 710, "device-side assert triggered")                     \
  X(cudaErrorMisalignedAddress, 716, "misaligned address")                    \
  X(cudaErrorLaunchFailure, 719, "unspecified launch failure")                \
  X(cudaErrorNotPermitted, 800, "operation not permitted")                    \
  X(cudaErrorNotSupported, 801, "operation not supported")                    \
  X(cudaErrorUnknown, 999, "unknown error")

inline const char* cudaGetErrorString(cudaError_t error) {
#define UNCUDA_CASE(name, number, text) \
  case name:                            \
    return text;
  switch (error) { UNCUDA_ERROR_TEXTS(UNCUDA_CASE) default : break; }
#undef UNCUDA_CASE
  return cudaGetErrorName(error);
}
