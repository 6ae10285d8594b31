// The calls for each kind of node in a graph.
#pragma once

#include "copies.h"
#include "graphs.h"

UNCUDA_CALL(
    cudaGraphAddKernelNode, cudaGraphNode_t* node, cudaGraph_t graph,
    const cudaGraphNode_t* after, size_t count,
    const struct cudaKernelNodeParams* parameters);
UNCUDA_CALL(
    cudaGraphKernelNodeSetParams, cudaGraphNode_t node,
    const struct cudaKernelNodeParams* parameters);
UNCUDA_CALL(
    cudaGraphExecKernelNodeSetParams, cudaGraphExec_t ready,
    cudaGraphNode_t node, const struct cudaKernelNodeParams* parameters);
UNCUDA_CALL(
    cudaGraphKernelNodeGetParams, cudaGraphNode_t node,
    struct cudaKernelNodeParams* parameters);
UNCUDA_CALL(
    cudaGraphAddMemcpyNode, cudaGraphNode_t* node, cudaGraph_t graph,
    const cudaGraphNode_t* after, size_t count,
    const struct cudaMemcpy3DParms* parameters);
UNCUDA_CALL(
    cudaGraphMemcpyNodeSetParams, cudaGraphNode_t node,
    const struct cudaMemcpy3DParms* parameters);
UNCUDA_CALL(
    cudaGraphExecMemcpyNodeSetParams, cudaGraphExec_t ready,
    cudaGraphNode_t node, const struct cudaMemcpy3DParms* parameters);
UNCUDA_CALL(
    cudaGraphMemcpyNodeGetParams, cudaGraphNode_t node,
    struct cudaMemcpy3DParms* parameters);
UNCUDA_CALL(
    cudaGraphAddMemsetNode, cudaGraphNode_t* node, cudaGraph_t graph,
    const cudaGraphNode_t* after, size_t count,
    const struct cudaMemsetParams* parameters);
UNCUDA_CALL(
    cudaGraphMemsetNodeSetParams, cudaGraphNode_t node,
    const struct cudaMemsetParams* parameters);
UNCUDA_CALL(
    cudaGraphExecMemsetNodeSetParams, cudaGraphExec_t ready,
    cudaGraphNode_t node, const struct cudaMemsetParams* parameters);
UNCUDA_CALL(
    cudaGraphMemsetNodeGetParams, cudaGraphNode_t node,
    struct cudaMemsetParams* parameters);
UNCUDA_CALL(
    cudaGraphAddHostNode, cudaGraphNode_t* node, cudaGraph_t graph,
    const cudaGraphNode_t* after, size_t count,
    const struct cudaHostNodeParams* parameters);
UNCUDA_CALL(
    cudaGraphHostNodeSetParams, cudaGraphNode_t node,
    const struct cudaHostNodeParams* parameters);
UNCUDA_CALL(
    cudaGraphExecHostNodeSetParams, cudaGraphExec_t ready, cudaGraphNode_t node,
    const struct cudaHostNodeParams* parameters);
UNCUDA_CALL(
    cudaGraphHostNodeGetParams, cudaGraphNode_t node,
    struct cudaHostNodeParams* parameters);
UNCUDA_CALL(
    cudaGraphAddMemcpyNode1D, cudaGraphNode_t* node, cudaGraph_t graph,
    const cudaGraphNode_t* after, size_t count, void* to, const void* from,
    size_t bytes, enum cudaMemcpyKind kind);
UNCUDA_CALL(
    cudaGraphMemcpyNodeSetParams1D, cudaGraphNode_t node, void* to,
    const void* from, size_t bytes, enum cudaMemcpyKind kind);
UNCUDA_CALL(
    cudaGraphExecMemcpyNodeSetParams1D, cudaGraphExec_t ready,
    cudaGraphNode_t node, void* to, const void* from, size_t bytes,
    enum cudaMemcpyKind kind);
UNCUDA_CALL(
    cudaGraphAddMemcpyNodeToSymbol, cudaGraphNode_t* node, cudaGraph_t graph,
    const cudaGraphNode_t* after, size_t count, const void* symbol,
    const void* from, size_t bytes, size_t offset, enum cudaMemcpyKind kind);
UNCUDA_CALL(
    cudaGraphMemcpyNodeSetParamsToSymbol, cudaGraphNode_t node,
    const void* symbol, const void* from, size_t bytes, size_t offset,
    enum cudaMemcpyKind kind);
UNCUDA_CALL(
    cudaGraphExecMemcpyNodeSetParamsToSymbol, cudaGraphExec_t ready,
    cudaGraphNode_t node, const void* symbol, const void* from, size_t bytes,
    size_t offset, enum cudaMemcpyKind kind);
UNCUDA_CALL(
    cudaGraphAddMemcpyNodeFromSymbol, cudaGraphNode_t* node, cudaGraph_t graph,
    const cudaGraphNode_t* after, size_t count, void* to, const void* symbol,
    size_t bytes, size_t offset, enum cudaMemcpyKind kind);
UNCUDA_CALL(
    cudaGraphMemcpyNodeSetParamsFromSymbol, cudaGraphNode_t node, void* to,
    const void* symbol, size_t bytes, size_t offset, enum cudaMemcpyKind kind);
UNCUDA_CALL(
    cudaGraphExecMemcpyNodeSetParamsFromSymbol, cudaGraphExec_t ready,
    cudaGraphNode_t node, void* to, const void* symbol, size_t bytes,
    size_t offset, enum cudaMemcpyKind kind);
UNCUDA_CALL(
    cudaGraphAddEventRecordNode, cudaGraphNode_t* node, cudaGraph_t graph,
    const cudaGraphNode_t* after, size_t count, cudaEvent_t event);
UNCUDA_CALL(
    cudaGraphEventRecordNodeSetEvent, cudaGraphNode_t node, cudaEvent_t event);
UNCUDA_CALL(
    cudaGraphExecEventRecordNodeSetEvent, cudaGraphExec_t ready,
    cudaGraphNode_t node, cudaEvent_t event);
UNCUDA_CALL(
    cudaGraphEventRecordNodeGetEvent, cudaGraphNode_t node, cudaEvent_t* event);
UNCUDA_CALL(
    cudaGraphAddEventWaitNode, cudaGraphNode_t* node, cudaGraph_t graph,
    const cudaGraphNode_t* after, size_t count, cudaEvent_t event);
UNCUDA_CALL(
    cudaGraphEventWaitNodeSetEvent, cudaGraphNode_t node, cudaEvent_t event);
UNCUDA_CALL(
    cudaGraphExecEventWaitNodeSetEvent, cudaGraphExec_t ready,
    cudaGraphNode_t node, cudaEvent_t event);
UNCUDA_CALL(
    cudaGraphEventWaitNodeGetEvent, cudaGraphNode_t node, cudaEvent_t* event);
UNCUDA_CALL(
    cudaGraphAddChildGraphNode, cudaGraphNode_t* node, cudaGraph_t graph,
    const cudaGraphNode_t* after, size_t count, cudaGraph_t child);
UNCUDA_CALL(
    cudaGraphExecChildGraphNodeSetParams, cudaGraphExec_t ready,
    cudaGraphNode_t node, cudaGraph_t child);
UNCUDA_CALL(
    cudaGraphChildGraphNodeGetGraph, cudaGraphNode_t node, cudaGraph_t* child);
UNCUDA_CALL(
    cudaGraphAddEmptyNode, cudaGraphNode_t* node, cudaGraph_t graph,
    const cudaGraphNode_t* after, size_t count);
UNCUDA_CALL(
    cudaGraphAddMemAllocNode, cudaGraphNode_t* node, cudaGraph_t graph,
    const cudaGraphNode_t* after, size_t count,
    struct cudaMemAllocNodeParams* parameters);
UNCUDA_CALL(
    cudaGraphMemAllocNodeGetParams, cudaGraphNode_t node,
    struct cudaMemAllocNodeParams* parameters);
UNCUDA_CALL(
    cudaGraphAddMemFreeNode, cudaGraphNode_t* node, cudaGraph_t graph,
    const cudaGraphNode_t* after, size_t count, void* memory);
UNCUDA_CALL(cudaGraphMemFreeNodeGetParams, cudaGraphNode_t node, void* memory);
UNCUDA_CALL(
    cudaGraphNodeSetParams, cudaGraphNode_t node,
    struct cudaGraphNodeParams* parameters);
UNCUDA_CALL(
    cudaGraphNodeGetParams, cudaGraphNode_t node,
    struct cudaGraphNodeParams* parameters);
UNCUDA_CALL(
    cudaGraphKernelNodeSetAttribute, cudaGraphNode_t node,
    cudaLaunchAttributeID attribute, const cudaLaunchAttributeValue* value);
UNCUDA_CALL(
    cudaGraphKernelNodeGetAttribute, cudaGraphNode_t node,
    cudaLaunchAttributeID attribute, cudaLaunchAttributeValue* value);
UNCUDA_CALL(
    cudaGraphKernelNodeCopyAttributes, cudaGraphNode_t to,
    cudaGraphNode_t from);

#ifdef __cplusplus
template <typename Symbol>
cudaError_t cudaGraphAddMemcpyNodeToSymbol(
    cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
    size_t count, Symbol&& symbol, const void* from, size_t bytes,
    size_t offset, cudaMemcpyKind kind) {
  return cudaGraphAddMemcpyNode1D(
      node, graph, after, count,
      uncuda::kernels::part_of_symbol<Symbol>(
          static_cast<Symbol&&>(symbol), bytes, offset),
      from, bytes, kind);
}
template <typename Symbol>
cudaError_t cudaGraphMemcpyNodeSetParamsToSymbol(
    cudaGraphNode_t node, Symbol&& symbol, const void* from, size_t bytes,
    size_t offset, cudaMemcpyKind kind) {
  return cudaGraphMemcpyNodeSetParams1D(
      node,
      uncuda::kernels::part_of_symbol<Symbol>(
          static_cast<Symbol&&>(symbol), bytes, offset),
      from, bytes, kind);
}
template <typename Symbol>
cudaError_t cudaGraphExecMemcpyNodeSetParamsToSymbol(
    cudaGraphExec_t ready, cudaGraphNode_t node, Symbol&& symbol,
    const void* from, size_t bytes, size_t offset, cudaMemcpyKind kind) {
  return cudaGraphExecMemcpyNodeSetParams1D(
      ready, node,
      uncuda::kernels::part_of_symbol<Symbol>(
          static_cast<Symbol&&>(symbol), bytes, offset),
      from, bytes, kind);
}
template <typename Symbol>
cudaError_t cudaGraphAddMemcpyNodeFromSymbol(
    cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
    size_t count, void* to, Symbol&& symbol, size_t bytes, size_t offset,
    cudaMemcpyKind kind) {
  return cudaGraphAddMemcpyNode1D(
      node, graph, after, count, to,
      uncuda::kernels::part_of_symbol<Symbol>(
          static_cast<Symbol&&>(symbol), bytes, offset),
      bytes, kind);
}
template <typename Symbol>
cudaError_t cudaGraphMemcpyNodeSetParamsFromSymbol(
    cudaGraphNode_t node, void* to, Symbol&& symbol, size_t bytes,
    size_t offset, cudaMemcpyKind kind) {
  return cudaGraphMemcpyNodeSetParams1D(
      node, to,
      uncuda::kernels::part_of_symbol<Symbol>(
          static_cast<Symbol&&>(symbol), bytes, offset),
      bytes, kind);
}
template <typename Symbol>
cudaError_t cudaGraphExecMemcpyNodeSetParamsFromSymbol(
    cudaGraphExec_t ready, cudaGraphNode_t node, void* to, Symbol&& symbol,
    size_t bytes, size_t offset, cudaMemcpyKind kind) {
  return cudaGraphExecMemcpyNodeSetParams1D(
      ready, node, to,
      uncuda::kernels::part_of_symbol<Symbol>(
          static_cast<Symbol&&>(symbol), bytes, offset),
      bytes, kind);
}
#endif
