// Times kernels beside the same loops in OpenMP, and the same
// algorithms in OpenCL. run.sh builds and runs it.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <cstdio>
#include <vector>

#include "peers.h"
#include "timing.h"

constexpr int kTile = 16;
constexpr int kBlock = 256;

__global__ void empty() {}

__global__ void saxpy(int n, float a, const float* x, float* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    y[i] = a * x[i] + y[i];
}

__global__ void strided_relu(int n, const float* x, float* y) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n;
       i += blockDim.x * gridDim.x) {
    y[i] = x[i] > 0 ? x[i] : 0;
  }
}

__global__ void sigmoid(int n, const float* x, float* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  y[i] = 1 / (1 + expf(-x[i]));
}

__global__ void blur(int side, const float* x, float* y) {
  int row = blockIdx.y * blockDim.y + threadIdx.y;
  int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (row < side - 2 && column < side - 2) {
    float sum = 0;
    for (int r = 0; r < 3; ++r)
      for (int c = 0; c < 3; ++c)
        sum += x[(row + r) * side + column + c];
    y[row * side + column] = sum / 9;
  }
}

__global__ void matmul(int n, const float* a, const float* b, float* c) {
  __shared__ float as[kTile][kTile];
  __shared__ float bs[kTile][kTile];
  int tx = threadIdx.x, ty = threadIdx.y;
  int row = blockIdx.y * kTile + ty, column = blockIdx.x * kTile + tx;
  float sum = 0;
  for (int t = 0; t < n; t += kTile) {
    as[ty][tx] = row < n && t + tx < n ? a[row * n + t + tx] : 0;
    bs[ty][tx] = column < n && t + ty < n ? b[(t + ty) * n + column] : 0;
    __syncthreads();
    for (int k = 0; k < kTile; ++k)
      sum += as[ty][k] * bs[k][tx];
    __syncthreads();
  }
  if (row < n && column < n)
    c[row * n + column] = sum;
}

__global__ void reduce(int n, const float* x, float* sums) {
  __shared__ float part[kBlock];
  int tid = threadIdx.x;
  int i = blockIdx.x * blockDim.x + tid;
  part[tid] = i < n ? x[i] : 0;
  __syncthreads();
  for (int s = blockDim.x / 2; s > 0; s >>= 1) {
    if (tid < s)
      part[tid] += part[tid + s];
    __syncthreads();
  }
  if (tid == 0)
    sums[blockIdx.x] = part[0];
}

const char* opencl_source = R"(
kernel void matmul(int n, global const float* a, global const float* b, global float* c) {
  local float as[16][16];
  local float bs[16][16];
  int tx = get_local_id(0), ty = get_local_id(1);
  int row = get_global_id(1), column = get_global_id(0);
  float sum = 0;
  for (int t = 0; t < n; t += 16) {
    as[ty][tx] = row < n && t + tx < n ? a[row * n + t + tx] : 0;
    bs[ty][tx] = column < n && t + ty < n ? b[(t + ty) * n + column] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < 16; ++k) sum += as[ty][k] * bs[k][tx];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (row < n && column < n) c[row * n + column] = sum;
}
kernel void reduce(int n, global const float* x, global float* sums) {
  local float part[256];
  int tid = get_local_id(0);
  int i = get_global_id(0);
  part[tid] = i < n ? x[i] : 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int s = get_local_size(0) / 2; s > 0; s >>= 1) {
    if (tid < s) part[tid] += part[tid + s];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (tid == 0) sums[get_group_id(0)] = part[0];
})";

// Works on the host's arrays in place, as the kernels do.
class OpenCl {
 public:
  OpenCl() {
    cl_platform_id platform = nullptr;
    cl_device_id device = nullptr;
    clGetPlatformIDs(1, &platform, nullptr);
    require(
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, nullptr) == 0,
        "no PoCL");
    context_ = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    queue_ = clCreateCommandQueue(context_, device, 0, nullptr);
    program_ = clCreateProgramWithSource(
        context_, 1, &opencl_source, nullptr, nullptr);
    require(
        clBuildProgram(program_, 1, &device, "", nullptr, nullptr) == 0,
        "OpenCL's build failed");
  }

  auto launcher(
      const char* name, int n, std::vector<std::vector<float>*> arrays,
      std::vector<size_t> all, std::vector<size_t> group) {
    cl_kernel kernel = clCreateKernel(program_, name, nullptr);
    clSetKernelArg(kernel, 0, sizeof n, &n);
    for (size_t at = 0; at < arrays.size(); ++at) {
      cl_mem buffer = clCreateBuffer(
          context_, CL_MEM_USE_HOST_PTR, arrays[at]->size() * sizeof(float),
          arrays[at]->data(), nullptr);
      clSetKernelArg(kernel, at + 1, sizeof buffer, &buffer);
    }
    return [=, queue = queue_] {
      clEnqueueNDRangeKernel(
          queue, kernel, all.size(), nullptr, all.data(), group.data(), 0,
          nullptr, nullptr);
      clFinish(queue);
    };
  }

 private:
  cl_context context_;
  cl_command_queue queue_;
  cl_program program_;
};

int main() {
  const int side = 4096, n = side * side - 3,
            blocks = (n + kBlock - 1) / kBlock;
  std::vector<float> input(side * side), output(side * side);
  for (size_t at = 0; at < input.size(); ++at)
    input[at] = float(at % 13) / 8 - 0.7f;
  const float* x = input.data();
  float* y = output.data();

  const dim3 tile(kTile, kTile);
  compare(
      "saxpy", "OpenMP", output, [&] { saxpy<<<blocks, kBlock>>>(n, 2, x, y); },
      [&] { openmp::saxpy(n, 2, x, y); });
  compare(
      "grid-stride ReLU", "OpenMP", output,
      [&] { strided_relu<<<1024, kBlock>>>(n, x, y); },
      [&] { openmp::relu(n, x, y); });
  compare(
      "sigmoid", "OpenMP", output,
      [&] { sigmoid<<<blocks, kBlock>>>(n, x, y); },
      [&] { openmp::sigmoid(n, x, y); });
  compare(
      "3x3 blur", "OpenMP", output,
      [&] { blur<<<dim3(side / kTile, side / kTile), tile>>>(side, x, y); },
      [&] { openmp::blur(side, x, y); });

  OpenCl opencl;
  compare(
      "tiled matmul", "PoCL", output,
      [&] { matmul<<<dim3(32, 32), tile>>>(500, x, x, y); },
      opencl.launcher(
          "matmul", 500, {&input, &input, &output}, {512, 512},
          {kTile, kTile}));
  compare(
      "tree reduction", "PoCL", output,
      [&] { reduce<<<blocks, kBlock>>>(n, x, y); },
      opencl.launcher(
          "reduce", n, {&input, &output}, {size_t(blocks) * kBlock}, {kBlock}));
  for (const int count : {1, 128, 4096}) {
    std::printf("empty, %4d blocks %8.2f us\n", count, microseconds(10000, [&] {
                  empty<<<count, kBlock>>>();
                }));
  }
}
