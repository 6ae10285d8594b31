// Blocks that wait for each other in a cooperative launch.
// ways: loops fibers no-clang
#include <cooperative_groups.h>

#include "expect.cuh"

namespace cg = cooperative_groups;

constexpr int kThreads = 64;
constexpr int kTurns = 5;

// At each turn every value moves on by a block, by way of shared memory.
__global__ void rotate(int* values) {
  __shared__ int kept[kThreads];
  const cg::grid_group grid = cg::this_grid();
  const cg::thread_group whole = grid;
  const int own = grid.thread_rank();
  for (int turn = 0; turn < kTurns && grid.is_valid(); ++turn) {
    kept[threadIdx.x] = values[own];
    whole.sync();
    values[(own + kThreads) % grid.size()] = kept[threadIdx.x];
    auto token = grid.barrier_arrive();
    grid.barrier_wait(static_cast<decltype(token)&&>(token));
  }
}

__global__ void only_waits() {
  cg::this_grid().sync();
}

__global__ void last_block_fails(int* nowhere) {
  cg::this_grid().sync();
  if (blockIdx.x == gridDim.x - 1) {
    *nowhere = 1;
  }
  cg::this_grid().sync();
}

__global__ void first_block_leaves() {
  if (blockIdx.x != 0) {
    cg::this_grid().sync();
  }
}

bool is_rotated(const int* values, int blocks, int turns) {
  const int count = blocks * kThreads;
  for (int at = 0; at < count; ++at) {
    if (values[(at + turns * kThreads) % count] != at) {
      return false;
    }
  }
  return true;
}

cudaError_t taken_fault() {
  const cudaError_t error = cudaDeviceSynchronize();
  cudaGetLastError();
  return error;
}

int main() {
  int can = 0, processors = 0, on_each = 0;
  EXPECT_OK(cudaDeviceGetAttribute(&can, cudaDevAttrCooperativeLaunch, 0));
  EXPECT_OK(
      cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0));
  EXPECT_OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(
      &on_each, rotate, kThreads, 0));
  EXPECT(can == 1 && on_each == 32);
  const int most = processors * on_each;
  const int blocks = most < 100 ? most : 100;
  int* values = managed<int>(blocks * kThreads);
  for (int at = 0; at < blocks * kThreads; ++at) {
    values[at] = at;
  }
  void* arguments[] = {&values};
  EXPECT_OK(cudaLaunchCooperativeKernel(rotate, blocks, kThreads, arguments));
  EXPECT_OK(cudaLaunchCooperativeKernel(
      (void*)rotate, dim3(2, blocks / 2), kThreads, arguments, 0, 0));
  EXPECT_OK(cudaDeviceSynchronize());
  EXPECT(is_rotated(values, blocks, 2 * kTurns));

  // By an attribute, and in a graph.
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t runnable;
  cudaLaunchAttribute attribute{cudaLaunchAttributeCooperative};
  attribute.val.cooperative = 1;
  EXPECT_OK(cudaStreamCreate(&stream));
  const cudaLaunchConfig_t launch{dim3(blocks), kThreads,   0,
                                  stream,       &attribute, 1};
  EXPECT_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  EXPECT_OK(cudaLaunchKernelEx(&launch, rotate, values));
  EXPECT_OK(cudaStreamEndCapture(stream, &graph));
  EXPECT_OK(cudaGraphInstantiate(&runnable, graph, 0));
  EXPECT_OK(cudaGraphLaunch(runnable, stream));
  EXPECT_OK(cudaDeviceSynchronize());
  EXPECT(is_rotated(values, blocks, 3 * kTurns));

  EXPECT(
      cudaLaunchCooperativeKernel(rotate, most + 1, kThreads, arguments) ==
      cudaErrorCooperativeLaunchTooLarge);
  EXPECT(cudaGetLastError() == cudaErrorCooperativeLaunchTooLarge);

  // On a GPU each of these would spoil the context, and the last would hang.
  only_waits<<<4, 32>>>();
  EXPECT(taken_fault() == cudaErrorLaunchFailure);
  values = nullptr;
  cudaLaunchCooperativeKernel(last_block_fails, 9, 32, arguments);
  EXPECT(taken_fault() == cudaErrorIllegalAddress);
  cudaLaunchCooperativeKernel(first_block_leaves, 9, 32, nullptr);
  EXPECT(taken_fault() == cudaErrorLaunchFailure);
  EXPECT_OK(cudaLaunchCooperativeKernel(only_waits, 9, 32, nullptr));
  return passed();
}
