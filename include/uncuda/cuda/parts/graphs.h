// Graphs: their structure, their launches and their memory.
#pragma once

#include "errors.h"
#include "graph_types.h"

UNCUDA_CALL(cudaGraphCreate, cudaGraph_t* graph, unsigned flags UNCUDA_OR(0));
UNCUDA_CALL(cudaGraphDestroy, cudaGraph_t graph);
UNCUDA_CALL(cudaGraphClone, cudaGraph_t* clone, cudaGraph_t graph);
UNCUDA_CALL(
    cudaGraphNodeFindInClone, cudaGraphNode_t* found, cudaGraphNode_t original,
    cudaGraph_t clone);
UNCUDA_CALL(
    cudaGraphAddNode_v2, cudaGraphNode_t* node, cudaGraph_t graph,
    const cudaGraphNode_t* after, const cudaGraphEdgeData* edges, size_t count,
    struct cudaGraphNodeParams* parameters);
UNCUDA_CALL(cudaGraphDestroyNode, cudaGraphNode_t node);
UNCUDA_CALL(
    cudaGraphAddDependencies_v2, cudaGraph_t graph, const cudaGraphNode_t* from,
    const cudaGraphNode_t* to, const cudaGraphEdgeData* edges, size_t count);
UNCUDA_CALL(
    cudaGraphRemoveDependencies_v2, cudaGraph_t graph,
    const cudaGraphNode_t* from, const cudaGraphNode_t* to,
    const cudaGraphEdgeData* edges, size_t count);
UNCUDA_CALL(
    cudaGraphGetNodes, cudaGraph_t graph, cudaGraphNode_t* nodes,
    size_t* count);
UNCUDA_CALL(
    cudaGraphGetRootNodes, cudaGraph_t graph, cudaGraphNode_t* nodes,
    size_t* count);
UNCUDA_CALL(
    cudaGraphGetEdges_v2, cudaGraph_t graph, cudaGraphNode_t* from,
    cudaGraphNode_t* to, cudaGraphEdgeData* edges, size_t* count);
UNCUDA_CALL(
    cudaGraphNodeGetDependencies_v2, cudaGraphNode_t node,
    cudaGraphNode_t* before, cudaGraphEdgeData* edges, size_t* count);
UNCUDA_CALL(
    cudaGraphNodeGetDependentNodes_v2, cudaGraphNode_t node,
    cudaGraphNode_t* after, cudaGraphEdgeData* edges, size_t* count);
UNCUDA_CALL(
    cudaGraphNodeGetType, cudaGraphNode_t node, enum cudaGraphNodeType* type);
UNCUDA_CALL(
    cudaGraphNodeGetContainingGraph, cudaGraphNode_t node, cudaGraph_t* graph);
UNCUDA_CALL(cudaGraphNodeGetLocalId, cudaGraphNode_t node, unsigned* id);
UNCUDA_CALL(
    cudaGraphNodeGetToolsId, cudaGraphNode_t node, unsigned long long* id);
UNCUDA_CALL(cudaGraphGetId, cudaGraph_t graph, unsigned* id);
UNCUDA_CALL(
    cudaGraphConditionalHandleCreate, cudaGraphConditionalHandle* handle,
    cudaGraph_t graph, unsigned initial UNCUDA_OR(0),
    unsigned flags UNCUDA_OR(0));
UNCUDA_CALL(
    cudaGraphDebugDotPrint, cudaGraph_t graph, const char* path,
    unsigned flags);
UNCUDA_CALL(
    cudaUserObjectCreate, cudaUserObject_t* object, void* data,
    cudaHostFn_t destroy, unsigned references, unsigned flags);
UNCUDA_CALL(
    cudaUserObjectRetain, cudaUserObject_t object, unsigned count UNCUDA_OR(1));
UNCUDA_CALL(
    cudaUserObjectRelease, cudaUserObject_t object,
    unsigned count UNCUDA_OR(1));
UNCUDA_CALL(
    cudaGraphRetainUserObject, cudaGraph_t graph, cudaUserObject_t object,
    unsigned count UNCUDA_OR(1), unsigned flags UNCUDA_OR(0));
UNCUDA_CALL(
    cudaGraphReleaseUserObject, cudaGraph_t graph, cudaUserObject_t object,
    unsigned count UNCUDA_OR(1));

UNCUDA_CALL(
    cudaGraphInstantiate, cudaGraphExec_t* ready, cudaGraph_t graph,
    unsigned long long flags UNCUDA_OR(0));
UNCUDA_CALL(
    cudaGraphInstantiateWithFlags, cudaGraphExec_t* ready, cudaGraph_t graph,
    unsigned long long flags UNCUDA_OR(0));
UNCUDA_CALL(
    cudaGraphInstantiateWithParams, cudaGraphExec_t* ready, cudaGraph_t graph,
    cudaGraphInstantiateParams* parameters);
UNCUDA_CALL(cudaGraphExecDestroy, cudaGraphExec_t ready);
UNCUDA_CALL(cudaGraphUpload, cudaGraphExec_t ready, cudaStream_t stream);
UNCUDA_CALL(cudaGraphLaunch, cudaGraphExec_t ready, cudaStream_t stream);
UNCUDA_CALL(
    cudaGraphExecGetFlags, cudaGraphExec_t ready, unsigned long long* flags);
UNCUDA_CALL(cudaGraphExecGetId, cudaGraphExec_t ready, unsigned* id);
UNCUDA_CALL(
    cudaGraphExecUpdate, cudaGraphExec_t ready, cudaGraph_t graph,
    cudaGraphExecUpdateResultInfo* outcome);
UNCUDA_CALL(
    cudaGraphExecNodeSetParams, cudaGraphExec_t ready, cudaGraphNode_t node,
    struct cudaGraphNodeParams* parameters);
UNCUDA_CALL(
    cudaGraphNodeSetEnabled, cudaGraphExec_t ready, cudaGraphNode_t node,
    unsigned is_enabled);
UNCUDA_CALL(
    cudaGraphNodeGetEnabled, cudaGraphExec_t ready, cudaGraphNode_t node,
    unsigned* is_enabled);

UNCUDA_CALL(cudaDeviceGraphMemTrim, int device);
UNCUDA_CALL(
    cudaDeviceGetGraphMemAttribute, int device,
    enum cudaGraphMemAttributeType attribute, void* value);
UNCUDA_CALL(
    cudaDeviceSetGraphMemAttribute, int device,
    enum cudaGraphMemAttributeType attribute, void* value);

// CUDA 12's forms, which say nothing of edges.
static inline cudaError_t cudaGraphAddNode(
    cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
    size_t count, struct cudaGraphNodeParams* parameters) {
  return cudaGraphAddNode_v2(node, graph, after, 0, count, parameters);
}
static inline cudaError_t cudaGraphAddDependencies(
    cudaGraph_t graph, const cudaGraphNode_t* from, const cudaGraphNode_t* to,
    size_t count) {
  return cudaGraphAddDependencies_v2(graph, from, to, 0, count);
}
static inline cudaError_t cudaGraphRemoveDependencies(
    cudaGraph_t graph, const cudaGraphNode_t* from, const cudaGraphNode_t* to,
    size_t count) {
  return cudaGraphRemoveDependencies_v2(graph, from, to, 0, count);
}
static inline cudaError_t cudaGraphGetEdges(
    cudaGraph_t graph, cudaGraphNode_t* from, cudaGraphNode_t* to,
    size_t* count) {
  return cudaGraphGetEdges_v2(graph, from, to, 0, count);
}
static inline cudaError_t cudaGraphNodeGetDependencies(
    cudaGraphNode_t node, cudaGraphNode_t* before, size_t* count) {
  return cudaGraphNodeGetDependencies_v2(node, before, 0, count);
}
static inline cudaError_t cudaGraphNodeGetDependentNodes(
    cudaGraphNode_t node, cudaGraphNode_t* after, size_t* count) {
  return cudaGraphNodeGetDependentNodes_v2(node, after, 0, count);
}

#ifdef __cplusplus
// CUDA 13's forms.
inline cudaError_t cudaGraphAddNode(
    cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
    const cudaGraphEdgeData* edges, size_t count,
    cudaGraphNodeParams* parameters) {
  return cudaGraphAddNode_v2(node, graph, after, edges, count, parameters);
}
inline cudaError_t cudaGraphAddDependencies(
    cudaGraph_t graph, const cudaGraphNode_t* from, const cudaGraphNode_t* to,
    const cudaGraphEdgeData* edges, size_t count) {
  return cudaGraphAddDependencies_v2(graph, from, to, edges, count);
}
inline cudaError_t cudaGraphRemoveDependencies(
    cudaGraph_t graph, const cudaGraphNode_t* from, const cudaGraphNode_t* to,
    const cudaGraphEdgeData* edges, size_t count) {
  return cudaGraphRemoveDependencies_v2(graph, from, to, edges, count);
}
inline cudaError_t cudaGraphGetEdges(
    cudaGraph_t graph, cudaGraphNode_t* from, cudaGraphNode_t* to,
    cudaGraphEdgeData* edges, size_t* count) {
  return cudaGraphGetEdges_v2(graph, from, to, edges, count);
}
inline cudaError_t cudaGraphNodeGetDependencies(
    cudaGraphNode_t node, cudaGraphNode_t* before, cudaGraphEdgeData* edges,
    size_t* count) {
  return cudaGraphNodeGetDependencies_v2(node, before, edges, count);
}
inline cudaError_t cudaGraphNodeGetDependentNodes(
    cudaGraphNode_t node, cudaGraphNode_t* after, cudaGraphEdgeData* edges,
    size_t* count) {
  return cudaGraphNodeGetDependentNodes_v2(node, after, edges, count);
}

// CUDA 11's forms.
inline cudaError_t cudaGraphInstantiate(
    cudaGraphExec_t* ready, cudaGraph_t graph, cudaGraphNode_t* failed,
    char* log, size_t log_size) {
  if (failed != nullptr) {
    *failed = nullptr;
  }
  if (log != nullptr && log_size != 0) {
    *log = 0;
  }
  return cudaGraphInstantiate(ready, graph);
}
inline cudaError_t cudaGraphExecUpdate(
    cudaGraphExec_t ready, cudaGraph_t graph, cudaGraphNode_t* failed,
    cudaGraphExecUpdateResult* result) {
  cudaGraphExecUpdateResultInfo outcome{
      cudaGraphExecUpdateError, nullptr, nullptr};
  const cudaError_t error = cudaGraphExecUpdate(ready, graph, &outcome);
  if (failed != nullptr) {
    *failed = outcome.errorNode;
  }
  if (result != nullptr) {
    *result = outcome.result;
  }
  return error;
}

template <typename T>
cudaError_t cudaUserObjectCreate(
    cudaUserObject_t* object, T* data, unsigned references, unsigned flags) {
  return cudaUserObjectCreate(
      object, data, [](void* it) { delete static_cast<T*>(it); }, references,
      flags);
}

#ifdef __CUDACC__
UNCUDA_BEGIN_BOTH_SIDES
inline void cudaGraphSetConditional(
    cudaGraphConditionalHandle handle, unsigned value) {
  *reinterpret_cast<unsigned*>(handle) = value;
}
UNCUDA_END_BOTH_SIDES
#endif
#endif
