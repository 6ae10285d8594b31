// Launches, and other calls of the runtime, in kernels.
// ways: loops fibers no-clang
// flags: -rdc=true
#include "expect.cuh"

// Each step appends a digit, so the number tells their order.
__global__ void __launch_bounds__(32) append(long long* number, int digit = 9) {
  *number = *number * 10 + digit;
}

__global__ void append_nested(long long* number) {
  append<<<1, 1, 0, cudaStreamTailLaunch>>>(number, 3);
  append<<<1, 1>>>(number, 2);
}

__global__ void in_order(long long* number) {
  append<<<1, 1, 0, cudaStreamTailLaunch>>>(number);
  *number = 1;
  cudaStream_t first, second;
  cudaEvent_t event;
  cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
  cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  append_nested<<<1, 1, 0, first>>>(number);
  cudaMemcpyAsync(
      number + 1, number, sizeof *number, cudaMemcpyDeviceToDevice, first);
  cudaEventRecord(event, first);
  cudaStreamWaitEvent(second, event, 0);
  append<<<1, 1, 0, second>>>(number, 4);
  cudaEventDestroy(event);
  cudaStreamDestroy(first);
  cudaStreamDestroy(second);
}

namespace nested {

struct Range {
  int begin, end;
};

// The host launches no instance of it.
template <typename T>
static __global__ void add_range(T* sum, Range range, bool doubles) {
  extern __shared__ int staged[];
  staged[threadIdx.x] = range.begin + threadIdx.x;
  __syncthreads();
  atomicAdd(
      sum, T(staged[range.end - range.begin - 1 - threadIdx.x] << doubles));
}

}  // namespace nested

__device__ void add_from_zero(float* sum, int count) {
  nested::add_range<<<1, count, count * sizeof(int), cudaStreamFireAndForget>>>(
      sum, {0, count}, true);
}

__global__ void each_thread_launches(float* sum) {
  add_from_zero(sum, 1 + blockIdx.x * blockDim.x + threadIdx.x);
}

__device__ int visits;

__global__ void tree(int levels) {
  atomicAdd(&visits, 1);
  if (levels > 1) {
    tree<<<1, blockDim.x>>>(levels - 1);
  }
}

__global__ void count_down(int* steps, int left) {
  ++*steps;
  if (left > 1) {
    count_down<<<1, 1, 0, cudaStreamTailLaunch>>>(steps, left - 1);
  }
}

__global__ void use_and_free(int* memory, int* result) {
  *result = memory[7];
  cudaFree(memory);
}

// Only the second thread's launch is invalid.
__global__ void allocate_and_fail(long long* number, int* results) {
  if (threadIdx.x != 0) {
    append<<<1, 2000>>>(number);
  } else {
    int* memory = nullptr;
    cudaMalloc(&memory, 8 * sizeof(int));
    cudaMemsetAsync(memory, 1, 8 * sizeof(int));
    use_and_free<<<1, 1>>>(memory, results + 2);
  }
  results[threadIdx.x] = cudaPeekAtLastError();
}

__global__ void child_fails(long long* number) {
  append<<<1, 1>>>(nullptr);
  append<<<1, 1>>>(number);
}

int main() {
  long long* number = managed<long long>(2);
  in_order<<<1, 1>>>(number);
  EXPECT_OK(cudaDeviceSynchronize());
  EXPECT(number[0] == 12349 && number[1] == 123);

  float* sum = managed<float>();
  each_thread_launches<<<4, 10>>>(sum);
  EXPECT_OK(cudaDeviceSynchronize());
  EXPECT(*sum == 39 * 40 * 41 / 3);

  int count = 0;
  tree<<<1, 2>>>(8);
  EXPECT_OK(cudaMemcpyFromSymbol(&count, visits, sizeof count));
  EXPECT(count == 510);

  int* results = managed<int>(3);
  count_down<<<1, 1>>>(results, 50000);
  EXPECT_OK(cudaDeviceSynchronize());
  EXPECT(*results == 50000);

  allocate_and_fail<<<1, 2>>>(number, results);
  EXPECT_OK(cudaDeviceSynchronize());
  EXPECT_OK(cudaGetLastError());
  EXPECT(results[0] == cudaSuccess && results[2] == 0x01010101);
  EXPECT(results[1] == cudaErrorInvalidConfiguration);

  // On a GPU these would spoil the context.
  child_fails<<<1, 1>>>(number);
  EXPECT(
      cudaDeviceSynchronize() == cudaErrorIllegalAddress && *number == 12349);
  cudaGetLastError();
  tree<<<1, 1>>>(2000);
  EXPECT(cudaDeviceSynchronize() == cudaErrorLaunchMaxDepthExceeded);
  cudaGetLastError();
  return passed();
}
