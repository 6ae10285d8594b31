// Reverses an array in a block's shared memory. It is ordinary CUDA C++.
//
//   uncuda nvcc examples/reverse.cu -o reverse && ./reverse
//
// With -DFORGET_BARRIER it has a race, for `uncuda run --sanitize` to find.

#include <cstdio>

constexpr int kCount = 256;

__global__ void reverse(int* numbers) {
  __shared__ int copy[kCount];
  copy[threadIdx.x] = numbers[threadIdx.x];
#ifndef FORGET_BARRIER
  __syncthreads();
#endif
  numbers[threadIdx.x] = copy[kCount - 1 - threadIdx.x];
}

int main() {
  int numbers[kCount];
  for (int i = 0; i < kCount; ++i)
    numbers[i] = i;

  int* on_device = nullptr;
  cudaMalloc(&on_device, sizeof numbers);
  cudaMemcpy(on_device, numbers, sizeof numbers, cudaMemcpyHostToDevice);
  reverse<<<1, kCount>>>(on_device);
  cudaMemcpy(numbers, on_device, sizeof numbers, cudaMemcpyDeviceToHost);
  cudaFree(on_device);
  if (cudaError_t error = cudaGetLastError(); error != cudaSuccess) {
    std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
    return 1;
  }
  std::printf("%d %d %d %d\n", numbers[0], numbers[1], numbers[2], numbers[3]);
}
