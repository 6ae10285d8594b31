// Does what its argument names, and prints the last error twice.
#include <cstdio>
#include <string>
#include <vector>

__global__ void __launch_bounds__(128) fill(float* x) {
  x[threadIdx.x] = 1;
}

__global__ void reverse(float* x) {
  __shared__ float row[8192];
  row[threadIdx.x] = threadIdx.x;
  __syncthreads();
  // uncuda does this through shared memory of its own, which must not count.
  float sums[4] = {};
  asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %4}, {%4}, "
      "{%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(threadIdx.x));
  x[threadIdx.x] = row[31 - threadIdx.x] + sums[0];
}

int main(int, char** words) {
  const std::string name = words[1];
  std::vector<float> host(300);
  float* x;
  cudaMalloc(&x, 1024);
  if (name == "opted-in")
    cudaFuncSetAttribute(fill, cudaFuncAttributeMaxDynamicSharedMemorySize, 64 << 10);
  if (name == "shared" || name == "opted-in") {
    fill<<<1, 32, 64 << 10>>>(x);
  } else if (name == "static" || name == "static-fits") {
    reverse<<<1, 32, (16 << 10) + (name == "static" ? 4 : 0)>>>(x);
  } else if (name == "bounds") {
    fill<<<1, 256>>>(x);
  } else if (name == "advised") {
    int blocks, threads;
    cudaOccupancyMaxPotentialBlockSize(&blocks, &threads, fill);
    fill<<<1, threads>>>(x);
  } else if (name == "host") {
    fill<<<1, 32>>>(host.data());
  } else if (name == "copy") {
    cudaMemcpy(x, host.data(), 1028, cudaMemcpyHostToDevice);
  } else {
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, name == "blocking" ? cudaStreamDefault : cudaStreamNonBlocking);
    fill<<<1, 32, 0, stream>>>(x);
    if (name == "event") {
      cudaEvent_t filled;
      cudaEventCreate(&filled);
      cudaEventRecord(filled, stream);
      cudaStreamWaitEvent(0, filled);
    }
    cudaMemcpy(host.data(), x, 128, cudaMemcpyDeviceToHost);
  }
  for (int turn = 0; turn < 2; ++turn)
    std::puts(cudaGetErrorName(cudaGetLastError()));
}
