// As in CUDA when no profiler is attached, these succeed and do nothing.
#pragma once

#include "driver_types.h"

static inline cudaError_t cudaProfilerStart(void) {
  return cudaSuccess;
}
static inline cudaError_t cudaProfilerStop(void) {
  return cudaSuccess;
}
