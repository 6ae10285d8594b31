// Streams, which are always idle, and events.
#pragma once

#include <ctime>
#include <initializer_list>

#include "errors.h"

struct CUevent_st {
  bool is_timed;
  bool is_recorded;
  timespec time;
};

// A stream is only a name, which nothing dereferences.
inline cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  static size_t last = 0x1000;
  *stream = reinterpret_cast<cudaStream_t>(
      __atomic_add_fetch(&last, 16, __ATOMIC_RELAXED));
  return cudaSuccess;
}
inline cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  return cudaStreamCreate(stream);
}
inline cudaError_t cudaStreamCreateWithPriority(
    cudaStream_t* stream, unsigned, int) {
  return cudaStreamCreate(stream);
}
inline cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  for (int* priority : {least, greatest}) {
    if (priority != nullptr) {
      *priority = 0;
    }
  }
  return cudaSuccess;
}
inline cudaError_t cudaStreamDestroy(cudaStream_t) {
  return cudaSuccess;
}
inline cudaError_t cudaStreamSynchronize(cudaStream_t) {
  return uncuda::kernels::after_waiting();
}
inline cudaError_t cudaStreamQuery(cudaStream_t) {
  return uncuda::kernels::after_waiting();
}
inline cudaError_t cudaStreamWaitEvent(
    cudaStream_t, cudaEvent_t, unsigned = 0) {
  return cudaSuccess;
}
inline cudaError_t cudaStreamIsCapturing(
    cudaStream_t, cudaStreamCaptureStatus* status) {
  *status = cudaStreamCaptureStatusNone;
  return cudaSuccess;
}
inline cudaError_t cudaLaunchHostFunc(
    cudaStream_t, cudaHostFn_t function, void* data) {
  function(data);
  return cudaSuccess;
}
inline cudaError_t cudaStreamAddCallback(
    cudaStream_t stream, cudaStreamCallback_t function, void* data, unsigned) {
  function(stream, uncuda::kernels::after_waiting(), data);
  return cudaSuccess;
}

inline cudaError_t cudaEventCreate(cudaEvent_t* event, unsigned flags = 0) {
  *event = new CUevent_st{(flags & cudaEventDisableTiming) == 0, false, {}};
  return cudaSuccess;
}
inline cudaError_t cudaEventCreateWithFlags(
    cudaEvent_t* event, unsigned flags) {
  return cudaEventCreate(event, flags);
}
inline cudaError_t cudaEventQuery(cudaEvent_t event) {
  return uncuda::kernels::after_waiting(
      uncuda::kernels::require(
          event != nullptr, cudaErrorInvalidResourceHandle));
}
inline cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return cudaEventQuery(event);
}
inline cudaError_t cudaEventDestroy(cudaEvent_t event) {
  const cudaError_t error = cudaEventQuery(event);
  delete event;
  return error;
}
inline cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t = nullptr) {
  if (event != nullptr) {
    event->is_recorded = clock_gettime(CLOCK_MONOTONIC, &event->time) == 0;
  }
  return cudaEventQuery(event);
}
inline cudaError_t cudaEventElapsedTime(
    float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  for (cudaEvent_t event : {start, end}) {
    if (event == nullptr || !event->is_timed || !event->is_recorded) {
      return uncuda::kernels::fail(cudaErrorInvalidResourceHandle);
    }
  }
  *milliseconds = (end->time.tv_sec - start->time.tv_sec) * 1e3 +
                  (end->time.tv_nsec - start->time.tv_nsec) / 1e6;
  return cudaSuccess;
}
