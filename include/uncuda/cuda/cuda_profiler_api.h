// As in CUDA when no profiler is attached, these succeed and do nothing.
#pragma once

#include "driver_types.h"

inline cudaError_t cudaProfilerStart() {
  return cudaSuccess;
}
inline cudaError_t cudaProfilerStop() {
  return cudaSuccess;
}
