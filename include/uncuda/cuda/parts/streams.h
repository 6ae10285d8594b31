// Streams, which are always idle, their capture, and events.
#pragma once

#include "errors.h"
#include "graph_types.h"

typedef void (*cudaStreamCallback_t)(cudaStream_t, cudaError_t, void*);

UNCUDA_CALL(
    cudaStreamCreateWithPriority, cudaStream_t* stream, unsigned flags,
    int priority);
UNCUDA_CALL(cudaStreamCreateWithFlags, cudaStream_t* stream, unsigned flags);
UNCUDA_CALL(cudaStreamCreate, cudaStream_t* stream);
UNCUDA_CALL(cudaStreamDestroy, cudaStream_t stream);
UNCUDA_CALL(cudaDeviceGetStreamPriorityRange, int* least, int* greatest);
UNCUDA_CALL(cudaStreamGetPriority, cudaStream_t stream, int* priority);
UNCUDA_CALL(cudaStreamGetFlags, cudaStream_t stream, unsigned* flags);
UNCUDA_CALL(cudaStreamGetId, cudaStream_t stream, unsigned long long* id);
UNCUDA_CALL(cudaStreamGetDevice, cudaStream_t stream, int* device);
UNCUDA_CALL(
    cudaStreamSetAttribute, cudaStream_t stream,
    cudaLaunchAttributeID attribute, const cudaLaunchAttributeValue* value);
UNCUDA_CALL(
    cudaStreamGetAttribute, cudaStream_t stream,
    cudaLaunchAttributeID attribute, cudaLaunchAttributeValue* value);
UNCUDA_CALL(cudaStreamCopyAttributes, cudaStream_t to, cudaStream_t from);
UNCUDA_CALL(cudaStreamSynchronize, cudaStream_t stream);
UNCUDA_CALL(cudaStreamQuery, cudaStream_t stream);
UNCUDA_CALL(
    cudaLaunchHostFunc, cudaStream_t stream, cudaHostFn_t function, void* data);
UNCUDA_CALL(
    cudaLaunchHostFunc_v2, cudaStream_t stream, cudaHostFn_t function,
    void* data, unsigned way_to_wait);
UNCUDA_CALL(
    cudaStreamAddCallback, cudaStream_t stream, cudaStreamCallback_t function,
    void* data, unsigned flags);

UNCUDA_CALL(cudaEventCreateWithFlags, cudaEvent_t* event, unsigned flags);
UNCUDA_CALL(cudaEventCreate, cudaEvent_t* event);
UNCUDA_CALL(cudaEventDestroy, cudaEvent_t event);
UNCUDA_CALL(
    cudaEventRecordWithFlags, cudaEvent_t event,
    cudaStream_t stream UNCUDA_OR(0), unsigned flags UNCUDA_OR(0));
UNCUDA_CALL(
    cudaEventRecord, cudaEvent_t event, cudaStream_t stream UNCUDA_OR(0));
UNCUDA_CALL(
    cudaStreamWaitEvent, cudaStream_t stream, cudaEvent_t event,
    unsigned flags UNCUDA_OR(0));
UNCUDA_CALL(cudaEventSynchronize, cudaEvent_t event);
UNCUDA_CALL(cudaEventQuery, cudaEvent_t event);
UNCUDA_CALL(
    cudaEventElapsedTime, float* milliseconds, cudaEvent_t start,
    cudaEvent_t end);

UNCUDA_CALL(
    cudaStreamBeginCapture, cudaStream_t stream,
    enum cudaStreamCaptureMode mode);
UNCUDA_CALL(
    cudaStreamBeginCaptureToGraph, cudaStream_t stream, cudaGraph_t graph,
    const cudaGraphNode_t* after, const cudaGraphEdgeData* edges, size_t count,
    enum cudaStreamCaptureMode mode);
UNCUDA_CALL(cudaStreamEndCapture, cudaStream_t stream, cudaGraph_t* graph);
UNCUDA_CALL(
    cudaStreamGetCaptureInfo_v3, cudaStream_t stream,
    enum cudaStreamCaptureStatus* status, unsigned long long* id UNCUDA_OR(0),
    cudaGraph_t* graph UNCUDA_OR(0), const cudaGraphNode_t** nodes UNCUDA_OR(0),
    const cudaGraphEdgeData** edges UNCUDA_OR(0), size_t* count UNCUDA_OR(0));
UNCUDA_CALL(
    cudaStreamIsCapturing, cudaStream_t stream,
    enum cudaStreamCaptureStatus* status);
UNCUDA_CALL(
    cudaStreamUpdateCaptureDependencies_v2, cudaStream_t stream,
    cudaGraphNode_t* nodes, const cudaGraphEdgeData* edges, size_t count,
    unsigned flags UNCUDA_OR(0));
UNCUDA_CALL(
    cudaThreadExchangeStreamCaptureMode, enum cudaStreamCaptureMode* mode);

// CUDA 12's forms, which say nothing of edges.
static inline cudaError_t cudaStreamGetCaptureInfo(
    cudaStream_t stream, enum cudaStreamCaptureStatus* status,
    unsigned long long* id UNCUDA_OR(0), cudaGraph_t* graph UNCUDA_OR(0),
    const cudaGraphNode_t** nodes UNCUDA_OR(0), size_t* count UNCUDA_OR(0)) {
  return cudaStreamGetCaptureInfo_v3(
      stream, status, id, graph, nodes, 0, count);
}
static inline cudaError_t cudaStreamUpdateCaptureDependencies(
    cudaStream_t stream, cudaGraphNode_t* nodes, size_t count,
    unsigned flags UNCUDA_OR(0)) {
  return cudaStreamUpdateCaptureDependencies_v2(stream, nodes, 0, count, flags);
}
#define cudaStreamGetCaptureInfo_v2 cudaStreamGetCaptureInfo
#define cudaEventElapsedTime_v2 cudaEventElapsedTime

#ifdef __cplusplus
inline cudaError_t cudaEventCreate(cudaEvent_t* event, unsigned flags) {
  return cudaEventCreateWithFlags(event, flags);
}

// CUDA 13's forms. They are templates so that a null pointer means CUDA 12's.
template <typename = void>
cudaError_t cudaStreamGetCaptureInfo(
    cudaStream_t stream, cudaStreamCaptureStatus* status,
    unsigned long long* id, cudaGraph_t* graph, const cudaGraphNode_t** nodes,
    const cudaGraphEdgeData** edges, size_t* count = 0) {
  return cudaStreamGetCaptureInfo_v3(
      stream, status, id, graph, nodes, edges, count);
}
template <typename = void>
cudaError_t cudaStreamUpdateCaptureDependencies(
    cudaStream_t stream, cudaGraphNode_t* nodes, const cudaGraphEdgeData* edges,
    size_t count, unsigned flags = 0) {
  return cudaStreamUpdateCaptureDependencies_v2(
      stream, nodes, edges, count, flags);
}

namespace uncuda::kernels {

// It holds for the whole process, once any file asks for it.
void make_default_stream_per_thread();
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
inline const bool kHasOwnDefaultStream =
    (make_default_stream_per_thread(), true);
#endif

}  // namespace uncuda::kernels
#endif
