// Graphs, by capture and node by node.
// ways: loops no-clang
#include <thread>

#include "expect.cuh"

__device__ int setting;

__global__ void affine(int* values, int factor, int term) {
  values[threadIdx.x] = values[threadIdx.x] * factor + term;
}

struct Wide {
  alignas(32) double number;
};

template <typename T>
__global__ void store(char tag, Wide wide, T* to) {
  *to = static_cast<T>(wide.number) + tag;
}

__global__ void count_down(int* left, cudaGraphConditionalHandle handle) {
  cudaGraphSetConditional(handle, --*left > 0);
}

void add_one(void* count) {
  ++*static_cast<int*>(count);
}

cudaStream_t stream, side;

cudaGraphExec_t ready_from(cudaGraph_t graph, unsigned long long flags = 0) {
  cudaGraphExec_t ready;
  EXPECT_OK(cudaGraphInstantiateWithFlags(&ready, graph, flags));
  return ready;
}

void launch(cudaGraphExec_t ready) {
  EXPECT_OK(cudaGraphLaunch(ready, stream));
  EXPECT_OK(cudaStreamSynchronize(stream));
}

template <typename Work>
cudaGraph_t captured(Work work) {
  cudaGraph_t graph;
  EXPECT_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  work();
  EXPECT_OK(cudaStreamEndCapture(stream, &graph));
  return graph;
}

void capture_with_a_fork() {
  int *values = managed<int>(4), *copy = managed<int>(4), calls = 0;
  cudaEvent_t forked, joined;
  EXPECT_OK(cudaEventCreate(&forked));
  EXPECT_OK(cudaEventCreate(&joined));
  const auto work = [&](int term) {
    EXPECT_OK(cudaMemsetAsync(values, 0, 16, stream));
    EXPECT_OK(cudaEventRecord(forked, stream));
    EXPECT_OK(cudaStreamWaitEvent(side, forked));
    affine<<<1, 4, 0, side>>>(values, 1, term);
    EXPECT_OK(cudaLaunchHostFunc(stream, add_one, &calls));
    EXPECT_OK(cudaEventRecord(joined, side));
    EXPECT_OK(cudaStreamWaitEvent(stream, joined));
    EXPECT_OK(cudaMemcpyAsync(copy, values, 16, cudaMemcpyDefault, stream));
  };
  cudaGraph_t graph = captured([&] { work(5); });
  EXPECT(values[0] == 0 && calls == 0);
  size_t count = 0;
  EXPECT_OK(cudaGraphGetNodes(graph, nullptr, &count));
  EXPECT(count == 4);
  EXPECT_OK(cudaGraphGetEdges(graph, nullptr, nullptr, nullptr, &count));
  EXPECT(count == 4);
  cudaGraphExec_t ready = ready_from(graph);
  EXPECT_OK(cudaGraphDestroy(graph));
  launch(ready);
  launch(ready);
  EXPECT(copy[3] == 5 && calls == 2);

  cudaGraphExecUpdateResultInfo outcome;
  EXPECT_OK(cudaGraphExecUpdate(ready, captured([&] { work(9); }), &outcome));
  launch(ready);
  EXPECT(copy[3] == 9);
  EXPECT(
      cudaGraphExecUpdate(ready, captured([] {}), &outcome) ==
      cudaErrorGraphExecUpdateFailure);
  EXPECT(outcome.result == cudaGraphExecUpdateErrorTopologyChanged);
  EXPECT_OK(cudaGraphExecDestroy(ready));
  cudaGetLastError();
}

template <typename Call>
void expect_spoiled(
    Call call, cudaError_t error,
    cudaError_t at_end = cudaErrorStreamCaptureInvalidated) {
  cudaGraph_t graph;
  EXPECT_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  EXPECT(call() == error);
  EXPECT(cudaStreamEndCapture(stream, &graph) == at_end && graph == nullptr);
  cudaGetLastError();
}

void what_capture_forbids() {
  int* values = managed<int>(4);
  void* memory;
  cudaEvent_t event;
  EXPECT_OK(cudaEventCreate(&event));
  const cudaError_t unsupported = cudaErrorStreamCaptureUnsupported;
  expect_spoiled([] { return cudaStreamSynchronize(stream); }, unsupported);
  expect_spoiled([] { return cudaDeviceSynchronize(); }, unsupported);
  expect_spoiled([&] { return cudaMalloc(&memory, 8); }, unsupported);
  expect_spoiled(
      [&] { return cudaMemset(values, 1, 4); }, cudaErrorStreamCaptureImplicit);
  expect_spoiled(
      [&] {
        affine<<<1, 1>>>(values, 1, 1);
        return cudaGetLastError();
      },
      cudaErrorStreamCaptureImplicit);
  expect_spoiled(
      [&] {
        cudaEventRecord(event, stream);
        return cudaEventSynchronize(event);
      },
      cudaErrorCapturedEvent);
  expect_spoiled(
      [&] {
        cudaEventRecord(event, stream);
        cudaStreamWaitEvent(side, event);
        return cudaMemsetAsync(values, 1, 4, side);
      },
      cudaSuccess, cudaErrorStreamCaptureUnjoined);
  EXPECT(values[0] == 0);

  cudaGraph_t graph;
  EXPECT_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
  std::thread([&] { EXPECT_OK(cudaMalloc(&memory, 8)); }).join();
  affine<<<1, 1, 0, side>>>(values, 1, 3);
  EXPECT_OK(cudaStreamSynchronize(side));
  EXPECT_OK(cudaStreamEndCapture(stream, &graph));
  EXPECT(values[0] == 3);
}

void node_by_node() {
  int* values = managed<int>(4);
  int factor = 3, term = 1;
  void* arguments[] = {&values, &factor, &term};
  cudaKernelNodeParams kernel = {(void*)affine, 1, 4, 0, arguments, nullptr};
  cudaMemsetParams fill = {values, 0, 2, sizeof(int), 4, 1};
  cudaGraph_t graph, clone, outer;
  cudaGraphNode_t filling, multiplying, copying, twin, child;
  EXPECT_OK(cudaGraphCreate(&graph, 0));
  // The edges decide the order, and the arguments are copied at once.
  EXPECT_OK(cudaGraphAddKernelNode(&multiplying, graph, nullptr, 0, &kernel));
  factor = 10;
  EXPECT_OK(cudaGraphAddMemsetNode(&filling, graph, nullptr, 0, &fill));
  EXPECT_OK(
      cudaGraphAddDependencies(graph, &filling, &multiplying, nullptr, 1));
  EXPECT_OK(cudaGraphAddMemcpyNodeToSymbol(
      &copying, graph, &multiplying, 1, setting, values, 4, 0,
      cudaMemcpyDefault));
  cudaGraphExec_t ready = ready_from(graph);
  launch(ready);
  int read = 0;
  EXPECT_OK(cudaMemcpyFromSymbol(&read, setting, 4));
  EXPECT(values[3] == 7 && read == 7);

  EXPECT_OK(cudaGraphExecKernelNodeSetParams(ready, multiplying, &kernel));
  launch(ready);
  EXPECT(values[3] == 21);
  EXPECT_OK(cudaGraphNodeSetEnabled(ready, filling, 0));
  launch(ready);
  EXPECT(values[3] == 211);

  cudaKernelNodeParams kept;
  EXPECT_OK(cudaGraphClone(&clone, graph));
  EXPECT_OK(cudaGraphNodeFindInClone(&twin, multiplying, clone));
  EXPECT_OK(cudaGraphKernelNodeGetParams(twin, &kept));
  EXPECT(kept.func == kernel.func && *(int*)kept.kernelParams[1] == 3);
  EXPECT_OK(cudaGraphCreate(&outer, 0));
  EXPECT_OK(cudaGraphAddChildGraphNode(&child, outer, nullptr, 0, clone));
  EXPECT_OK(cudaGraphDestroy(clone));
  launch(ready_from(outer));
  EXPECT(values[3] == 7);

  EXPECT_OK(cudaGraphAddDependencies(graph, &copying, &filling, nullptr, 1));
  EXPECT(cudaGraphInstantiate(&ready, graph, 0) == cudaErrorInvalidValue);
  cudaGetLastError();
}

void memory_of_graphs() {
  float *result = managed<float>(), *scratch = nullptr;
  const auto fill = [&] {
    EXPECT_OK(cudaMallocAsync(&scratch, 4, stream));
    store<<<1, 1, 0, stream>>>(2, Wide{0.5}, scratch);
    EXPECT_OK(cudaMemcpyAsync(result, scratch, 4, cudaMemcpyDefault, stream));
  };
  cudaGraphExec_t tidy = ready_from(captured([&] {
    fill();
    EXPECT_OK(cudaFreeAsync(scratch, stream));
  }));
  launch(tidy);
  launch(tidy);
  EXPECT(*result == 2.5F);

  cudaGraph_t graph = captured(fill);
  cudaGraphExec_t leaving = ready_from(graph);
  launch(leaving);
  EXPECT(cudaGraphLaunch(leaving, stream) == cudaErrorInvalidValue);
  cudaGetLastError();
  EXPECT_OK(cudaGraphExecDestroy(leaving));
  leaving = ready_from(graph, cudaGraphInstantiateFlagAutoFreeOnLaunch);
  launch(leaving);
  launch(leaving);
  EXPECT_OK(cudaGraphExecDestroy(leaving));
  EXPECT_OK(cudaGraphDestroy(graph));
  float kept = 0;
  EXPECT_OK(cudaMemcpy(&kept, scratch, 4, cudaMemcpyDeviceToHost));
  EXPECT(kept == 2.5F);
  EXPECT_OK(cudaFree(scratch));
}

void a_loop_in_a_graph() {
  int* values = managed<int>(2);
  cudaGraph_t graph;
  cudaGraphNode_t node;
  cudaGraphConditionalHandle handle;
  EXPECT_OK(cudaGraphCreate(&graph, 0));
  EXPECT_OK(cudaGraphConditionalHandleCreate(
      &handle, graph, 1, cudaGraphCondAssignDefault));
  cudaGraphNodeParams loop = {cudaGraphNodeTypeConditional};
  loop.conditional.handle = handle;
  loop.conditional.type = cudaGraphCondTypeWhile;
  loop.conditional.size = 1;
  EXPECT_OK(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &loop));
  EXPECT_OK(cudaStreamBeginCaptureToGraph(
      stream, loop.conditional.phGraph_out[0], nullptr, nullptr, 0,
      cudaStreamCaptureModeGlobal));
  affine<<<1, 1, 0, stream>>>(values, 2, 1);
  count_down<<<1, 1, 0, stream>>>(values + 1, handle);
  EXPECT_OK(cudaStreamEndCapture(stream, nullptr));
  cudaGraphExec_t ready = ready_from(graph);
  values[1] = 4;
  launch(ready);
  EXPECT(values[0] == 15);
  launch(ready);
  EXPECT(values[0] == 31);
}

void objects_that_graphs_keep() {
  int destroyed = 0;
  cudaUserObject_t object;
  cudaGraph_t graph = captured([] {});
  EXPECT_OK(cudaUserObjectCreate(
      &object, &destroyed, add_one, 1, cudaUserObjectNoDestructorSync));
  EXPECT_OK(
      cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove));
  cudaGraphExec_t ready = ready_from(graph);
  EXPECT_OK(cudaGraphDestroy(graph));
  EXPECT(destroyed == 0);
  EXPECT_OK(cudaGraphExecDestroy(ready));
  EXPECT(destroyed == 1);
}

int main() {
  EXPECT_OK(cudaStreamCreate(&stream));
  EXPECT_OK(cudaStreamCreate(&side));
  capture_with_a_fork();
  what_capture_forbids();
  node_by_node();
  memory_of_graphs();
  a_loop_in_a_graph();
  objects_that_graphs_keep();
  return passed();
}
