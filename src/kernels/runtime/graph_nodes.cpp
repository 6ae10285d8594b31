// The calls for each kind of node, in terms of the calls for any kind.
#include <uncuda/cuda/parts/graph_nodes.h>

#include "kernels/runtime/calls.h"
#include "kernels/runtime/copies.h"
#include "kernels/runtime/graph.h"
#include "kernels/runtime/kernels.h"

using namespace uncuda::kernels;

namespace {

cudaGraphNodeParams general(const cudaKernelNodeParams& it) {
  auto node = launch_of(
      it.func, it.gridDim, it.blockDim, it.kernelParams, it.sharedMemBytes);
  node.kernel.extra = it.extra;
  return node;
}

cudaGraphNodeParams general(const cudaMemcpy3DParms& copy) {
  auto node = parameters_for(cudaGraphNodeTypeMemcpy);
  node.memcpy.copyParams = copy;
  return node;
}

cudaGraphNodeParams general(const cudaMemsetParams& it) {
  auto node = parameters_for(cudaGraphNodeTypeMemset);
  node.memset = {it.dst,   it.pitch,  it.value, it.elementSize,
                 it.width, it.height, nullptr};
  return node;
}

cudaGraphNodeParams general(const cudaHostNodeParams& it) {
  auto node = parameters_for(cudaGraphNodeTypeHost);
  node.host = {it.fn, it.userData, 0, nullptr};
  return node;
}

cudaGraphNodeParams general(cudaGraph_t child) {
  auto node = parameters_for(cudaGraphNodeTypeGraph);
  node.graph.graph = child;
  return node;
}

// Both kinds of node begin with their event.
cudaGraphNodeParams with_event(cudaGraphNodeType type, cudaEvent_t event) {
  auto node = parameters_for(type);
  node.eventRecord.event = event;
  return node;
}

void add(
    cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
    size_t count, cudaGraphNodeParams parameters) {
  need_success(cudaGraphAddNode(node, graph, after, count, &parameters));
}

void set_in(
    cudaGraphExec_t ready, cudaGraphNode_t node,
    cudaGraphNodeParams parameters) {
  need_success(cudaGraphExecNodeSetParams(ready, node, &parameters));
}

const cudaGraphNodeParams& known(cudaGraphNode_t node, cudaGraphNodeType type) {
  need(given(node).work.parameters.type == type);
  if (node->work.opaque) {
    unsupported(
        "reading the parameters of a captured library call, or of a launch "
        "that clang did not compile,",
        "capture the work again, and call cudaGraphExecUpdate");
  }
  return node->work.parameters;
}

Attributes& attributes_of(cudaGraphNode_t node) {
  need(given(node).work.parameters.type == cudaGraphNodeTypeKernel);
  return node->work.attributes;
}

}  // namespace

cudaError_t cudaGraphAddKernelNode(
    cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
    size_t count, const cudaKernelNodeParams* parameters) {
  return attempt(
      [&] { add(node, graph, after, count, general(given(parameters))); });
}

cudaError_t cudaGraphKernelNodeSetParams(
    cudaGraphNode_t node, const cudaKernelNodeParams* parameters) {
  return attempt([&] { given(node).set(general(given(parameters))); });
}

cudaError_t cudaGraphExecKernelNodeSetParams(
    cudaGraphExec_t ready, cudaGraphNode_t node,
    const cudaKernelNodeParams* parameters) {
  return attempt([&] { set_in(ready, node, general(given(parameters))); });
}

cudaError_t cudaGraphKernelNodeGetParams(
    cudaGraphNode_t node, cudaKernelNodeParams* parameters) {
  return attempt([&] {
    const auto& it = known(node, cudaGraphNodeTypeKernel).kernel;
    given(parameters) = {it.func,           it.gridDim,      it.blockDim,
                         it.sharedMemBytes, it.kernelParams, nullptr};
  });
}

cudaError_t cudaGraphAddMemcpyNode(
    cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
    size_t count, const cudaMemcpy3DParms* parameters) {
  return attempt(
      [&] { add(node, graph, after, count, general(given(parameters))); });
}

cudaError_t cudaGraphMemcpyNodeSetParams(
    cudaGraphNode_t node, const cudaMemcpy3DParms* parameters) {
  return attempt([&] { given(node).set(general(given(parameters))); });
}

cudaError_t cudaGraphExecMemcpyNodeSetParams(
    cudaGraphExec_t ready, cudaGraphNode_t node,
    const cudaMemcpy3DParms* parameters) {
  return attempt([&] { set_in(ready, node, general(given(parameters))); });
}

cudaError_t cudaGraphMemcpyNodeGetParams(
    cudaGraphNode_t node, cudaMemcpy3DParms* parameters) {
  return attempt([&] {
    given(parameters) = known(node, cudaGraphNodeTypeMemcpy).memcpy.copyParams;
  });
}

cudaError_t cudaGraphAddMemsetNode(
    cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
    size_t count, const cudaMemsetParams* parameters) {
  return attempt(
      [&] { add(node, graph, after, count, general(given(parameters))); });
}

cudaError_t cudaGraphMemsetNodeSetParams(
    cudaGraphNode_t node, const cudaMemsetParams* parameters) {
  return attempt([&] { given(node).set(general(given(parameters))); });
}

cudaError_t cudaGraphExecMemsetNodeSetParams(
    cudaGraphExec_t ready, cudaGraphNode_t node,
    const cudaMemsetParams* parameters) {
  return attempt([&] { set_in(ready, node, general(given(parameters))); });
}

cudaError_t cudaGraphMemsetNodeGetParams(
    cudaGraphNode_t node, cudaMemsetParams* parameters) {
  return attempt([&] {
    const auto& it = known(node, cudaGraphNodeTypeMemset).memset;
    given(parameters) = {it.dst,         it.pitch, it.value,
                         it.elementSize, it.width, it.height};
  });
}

cudaError_t cudaGraphAddHostNode(
    cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
    size_t count, const cudaHostNodeParams* parameters) {
  return attempt(
      [&] { add(node, graph, after, count, general(given(parameters))); });
}

cudaError_t cudaGraphHostNodeSetParams(
    cudaGraphNode_t node, const cudaHostNodeParams* parameters) {
  return attempt([&] { given(node).set(general(given(parameters))); });
}

cudaError_t cudaGraphExecHostNodeSetParams(
    cudaGraphExec_t ready, cudaGraphNode_t node,
    const cudaHostNodeParams* parameters) {
  return attempt([&] { set_in(ready, node, general(given(parameters))); });
}

cudaError_t cudaGraphHostNodeGetParams(
    cudaGraphNode_t node, cudaHostNodeParams* parameters) {
  return attempt([&] {
    const auto& it = known(node, cudaGraphNodeTypeHost).host;
    given(parameters) = {it.fn, it.userData};
  });
}

cudaError_t cudaGraphAddMemcpyNode1D(
    cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
    size_t count, void* to, const void* from, size_t bytes,
    cudaMemcpyKind kind) {
  return attempt([&] {
    add(node, graph, after, count, general(plain_copy(to, from, bytes, kind)));
  });
}

cudaError_t cudaGraphMemcpyNodeSetParams1D(
    cudaGraphNode_t node, void* to, const void* from, size_t bytes,
    cudaMemcpyKind kind) {
  return attempt(
      [&] { given(node).set(general(plain_copy(to, from, bytes, kind))); });
}

cudaError_t cudaGraphExecMemcpyNodeSetParams1D(
    cudaGraphExec_t ready, cudaGraphNode_t node, void* to, const void* from,
    size_t bytes, cudaMemcpyKind kind) {
  return attempt(
      [&] { set_in(ready, node, general(plain_copy(to, from, bytes, kind))); });
}

cudaError_t cudaGraphAddMemcpyNodeToSymbol(
    cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
    size_t count, const void* symbol, const void* from, size_t bytes,
    size_t offset, cudaMemcpyKind kind) {
  return attempt([&] {
    add(node, graph, after, count,
        general(plain_copy(
            part_of_symbol(+symbol, bytes, offset), from, bytes, kind)));
  });
}

cudaError_t cudaGraphMemcpyNodeSetParamsToSymbol(
    cudaGraphNode_t node, const void* symbol, const void* from, size_t bytes,
    size_t offset, cudaMemcpyKind kind) {
  return attempt([&] {
    given(node).set(general(
        plain_copy(part_of_symbol(+symbol, bytes, offset), from, bytes, kind)));
  });
}

cudaError_t cudaGraphExecMemcpyNodeSetParamsToSymbol(
    cudaGraphExec_t ready, cudaGraphNode_t node, const void* symbol,
    const void* from, size_t bytes, size_t offset, cudaMemcpyKind kind) {
  return attempt([&] {
    set_in(
        ready, node,
        general(plain_copy(
            part_of_symbol(+symbol, bytes, offset), from, bytes, kind)));
  });
}

cudaError_t cudaGraphAddMemcpyNodeFromSymbol(
    cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
    size_t count, void* to, const void* symbol, size_t bytes, size_t offset,
    cudaMemcpyKind kind) {
  return attempt([&] {
    add(node, graph, after, count,
        general(plain_copy(
            to, part_of_symbol(+symbol, bytes, offset), bytes, kind)));
  });
}

cudaError_t cudaGraphMemcpyNodeSetParamsFromSymbol(
    cudaGraphNode_t node, void* to, const void* symbol, size_t bytes,
    size_t offset, cudaMemcpyKind kind) {
  return attempt([&] {
    given(node).set(general(
        plain_copy(to, part_of_symbol(+symbol, bytes, offset), bytes, kind)));
  });
}

cudaError_t cudaGraphExecMemcpyNodeSetParamsFromSymbol(
    cudaGraphExec_t ready, cudaGraphNode_t node, void* to, const void* symbol,
    size_t bytes, size_t offset, cudaMemcpyKind kind) {
  return attempt([&] {
    set_in(
        ready, node,
        general(plain_copy(
            to, part_of_symbol(+symbol, bytes, offset), bytes, kind)));
  });
}

cudaError_t cudaGraphAddEventRecordNode(
    cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
    size_t count, cudaEvent_t event) {
  return attempt([&] {
    add(node, graph, after, count,
        with_event(cudaGraphNodeTypeEventRecord, event));
  });
}

cudaError_t cudaGraphEventRecordNodeSetEvent(
    cudaGraphNode_t node, cudaEvent_t event) {
  return attempt([&] {
    given(node).set(with_event(cudaGraphNodeTypeEventRecord, event));
  });
}

cudaError_t cudaGraphExecEventRecordNodeSetEvent(
    cudaGraphExec_t ready, cudaGraphNode_t node, cudaEvent_t event) {
  return attempt([&] {
    set_in(ready, node, with_event(cudaGraphNodeTypeEventRecord, event));
  });
}

cudaError_t cudaGraphEventRecordNodeGetEvent(
    cudaGraphNode_t node, cudaEvent_t* event) {
  return attempt([&] {
    given(event) = known(node, cudaGraphNodeTypeEventRecord).eventRecord.event;
  });
}

cudaError_t cudaGraphAddEventWaitNode(
    cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
    size_t count, cudaEvent_t event) {
  return attempt([&] {
    add(node, graph, after, count,
        with_event(cudaGraphNodeTypeWaitEvent, event));
  });
}

cudaError_t cudaGraphEventWaitNodeSetEvent(
    cudaGraphNode_t node, cudaEvent_t event) {
  return attempt(
      [&] { given(node).set(with_event(cudaGraphNodeTypeWaitEvent, event)); });
}

cudaError_t cudaGraphExecEventWaitNodeSetEvent(
    cudaGraphExec_t ready, cudaGraphNode_t node, cudaEvent_t event) {
  return attempt([&] {
    set_in(ready, node, with_event(cudaGraphNodeTypeWaitEvent, event));
  });
}

cudaError_t cudaGraphEventWaitNodeGetEvent(
    cudaGraphNode_t node, cudaEvent_t* event) {
  return attempt([&] {
    given(event) = known(node, cudaGraphNodeTypeWaitEvent).eventRecord.event;
  });
}

cudaError_t cudaGraphAddChildGraphNode(
    cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
    size_t count, cudaGraph_t child) {
  return attempt([&] { add(node, graph, after, count, general(child)); });
}

cudaError_t cudaGraphExecChildGraphNodeSetParams(
    cudaGraphExec_t ready, cudaGraphNode_t node, cudaGraph_t child) {
  return attempt([&] { set_in(ready, node, general(child)); });
}

cudaError_t cudaGraphChildGraphNodeGetGraph(
    cudaGraphNode_t node, cudaGraph_t* child) {
  return attempt(
      [&] { given(child) = known(node, cudaGraphNodeTypeGraph).graph.graph; });
}

cudaError_t cudaGraphAddEmptyNode(
    cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
    size_t count) {
  return attempt([&] {
    add(node, graph, after, count, parameters_for(cudaGraphNodeTypeEmpty));
  });
}

cudaError_t cudaGraphAddMemAllocNode(
    cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
    size_t count, cudaMemAllocNodeParams* parameters) {
  return attempt([&] {
    const auto [pool, grants, grant_count, bytes, unused] = given(parameters);
    auto it = parameters_for(cudaGraphNodeTypeMemAlloc);
    it.alloc = {pool, grants, grant_count, bytes, nullptr};
    add(node, graph, after, count, it);
    parameters->dptr = (*node)->work.parameters.alloc.dptr;
  });
}

cudaError_t cudaGraphMemAllocNodeGetParams(
    cudaGraphNode_t node, cudaMemAllocNodeParams* parameters) {
  return attempt([&] {
    const auto& it = known(node, cudaGraphNodeTypeMemAlloc).alloc;
    given(parameters) = {
        it.poolProps, it.accessDescs, it.accessDescCount, it.bytesize, it.dptr};
  });
}

cudaError_t cudaGraphAddMemFreeNode(
    cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
    size_t count, void* memory) {
  return attempt([&] {
    auto it = parameters_for(cudaGraphNodeTypeMemFree);
    it.free.dptr = memory;
    add(node, graph, after, count, it);
  });
}

cudaError_t cudaGraphMemFreeNodeGetParams(cudaGraphNode_t node, void* memory) {
  return attempt([&] {
    given(static_cast<void**>(memory)) =
        known(node, cudaGraphNodeTypeMemFree).free.dptr;
  });
}

cudaError_t cudaGraphNodeSetParams(
    cudaGraphNode_t node, cudaGraphNodeParams* parameters) {
  return attempt([&] { given(node).set(given(parameters)); });
}

cudaError_t cudaGraphNodeGetParams(
    cudaGraphNode_t node, cudaGraphNodeParams* parameters) {
  return attempt([&] {
    given(parameters) = known(node, given(node).work.parameters.type);
  });
}

cudaError_t cudaGraphKernelNodeSetAttribute(
    cudaGraphNode_t node, cudaLaunchAttributeID attribute,
    const cudaLaunchAttributeValue* value) {
  return attempt([&] { attributes_of(node)[attribute] = given(value); });
}

cudaError_t cudaGraphKernelNodeGetAttribute(
    cudaGraphNode_t node, cudaLaunchAttributeID attribute,
    cudaLaunchAttributeValue* value) {
  return attempt([&] { given(value) = attributes_of(node)[attribute]; });
}

cudaError_t cudaGraphKernelNodeCopyAttributes(
    cudaGraphNode_t to, cudaGraphNode_t from) {
  return attempt([&] { attributes_of(to) = attributes_of(from); });
}
