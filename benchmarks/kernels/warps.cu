// Times kernels that use warp functions beside the same algorithms as loops
// over 32 lanes, on one core. An argument chooses one of them. run.sh builds
// and runs it.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <sched.h>

#include <string>
#include <vector>

#include "peers.h"
#include "timing.h"

namespace cg = cooperative_groups;

constexpr int kBlock = 256;
constexpr int kWarps = kBlock / 32;

__global__ void reduce(const float* x, float* sums) {
  __shared__ float partial[kWarps];
  float sum = x[blockIdx.x * kBlock + threadIdx.x];
  for (int step = 16; step > 0; step /= 2)
    sum += __shfl_down_sync(~0u, sum, step);
  if (threadIdx.x % 32 == 0)
    partial[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x == 0) {
    for (int warp = 1; warp < kWarps; ++warp)
      sum += partial[warp];
    sums[blockIdx.x] = sum;
  }
}

__global__ void softmax(int rows, int n, const float* x, float* y) {
  int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
  int lane = threadIdx.x % 32;
  if (row >= rows)
    return;
  x += row * n;
  y += row * n;

  float top = -INFINITY;
  for (int i = lane; i < n; i += 32)
    top = fmaxf(top, x[i]);
  for (int step = 16; step > 0; step /= 2)
    top = fmaxf(top, __shfl_xor_sync(~0u, top, step));

  float sum = 0;
  for (int i = lane; i < n; i += 32) {
    float power = expf(x[i] - top);
    y[i] = power;
    sum += power;
  }
  for (int step = 16; step > 0; step /= 2)
    sum += __shfl_xor_sync(~0u, sum, step);

  for (int i = lane; i < n; i += 32)
    y[i] /= sum;
}

__global__ void layer_norm(
    int rows, int n, const float* __restrict__ x,
    const float* __restrict__ weight, const float* __restrict__ bias,
    float* __restrict__ y) {
  cg::thread_block block = cg::this_thread_block();
  cg::thread_block_tile<32> warp = cg::tiled_partition<32>(block);
  int row = blockIdx.x * warp.meta_group_size() + warp.meta_group_rank();
  if (row >= rows)
    return;
  x += row * n;
  y += row * n;

  float sum = 0;
  for (int i = warp.thread_rank(); i < n; i += warp.size())
    sum += x[i];
  float mean = cg::reduce(warp, sum, cg::plus<float>{}) / n;

  float squares = 0;
  for (int i = warp.thread_rank(); i < n; i += warp.size())
    squares += (x[i] - mean) * (x[i] - mean);
  squares = cg::reduce(warp, squares, cg::plus<float>{});
  float scale = rsqrtf(squares / n + 1e-5f);

  for (int i = warp.thread_rank(); i < n; i += warp.size())
    y[i] = scale * (x[i] - mean) * weight[i] + bias[i];
}

// Before the first launch, so that the engine starts no other thread.
void stay_on_this_core() {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  CPU_SET(sched_getcpu(), &cores);
  require(
      sched_setaffinity(0, sizeof cores, &cores) == 0,
      "cannot keep to one core");
}

int main(int count, char** arguments) {
  stay_on_this_core();
  const int rows = 4096, blocks = rows * 1024 / kBlock;
  std::vector<float> input(blocks * kBlock), output(input.size());
  for (size_t at = 0; at < input.size(); ++at)
    input[at] = float(at % 13) / 8 - 0.7f;
  const float* x = input.data();
  float* y = output.data();

  bool has_run = false;
  const auto offer = [&](std::string name, auto ours, auto theirs) {
    if (count == 1 || name == arguments[1]) {
      compare(name.c_str(), "loops over lanes", output, ours, theirs);
      has_run = true;
    }
  };
  offer(
      "reduce", [&] { reduce<<<blocks, kBlock>>>(x, y); },
      [&] { by_hand::reduce(blocks, x, y); });
  offer(
      "softmax", [&] { softmax<<<rows / kWarps, kBlock>>>(rows, 1000, x, y); },
      [&] { by_hand::softmax(rows, 1000, x, y); });
  offer(
      "layer_norm",
      [&] {
        layer_norm<<<rows / kWarps, kBlock>>>(rows, 768, x, x + 1, x + 2, y);
      },
      [&] { by_hand::layer_norm(rows, 768, x, x + 1, x + 2, y); });
  require(has_run, "usage: warps [reduce | softmax | layer_norm]");
}
