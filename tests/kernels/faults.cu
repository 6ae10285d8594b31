// Kernels that fail, from thread [5,1,0] of block 700 on.
#include <cassert>
#include <cstdio>
#include <cstring>

#define IS_CHOSEN (blockIdx.x >= 700 && threadIdx.x >= 5 && threadIdx.y == 1)
#define FAULT(name)                        \
  __global__ void name##_kernel(int* bad); \
  extern "C" void name(int* bad) {         \
    name##_kernel<<<1000, {32, 2}>>>(bad); \
  }                                        \
  __global__ void name##_kernel(int* bad)

FAULT(assertion) {
  assert(!IS_CHOSEN);
}

FAULT(assertion_after_a_barrier) {
  __syncthreads();
  assert(!IS_CHOSEN);
}

FAULT(trap) {
  if (IS_CHOSEN) {
    __trap();
  }
}

FAULT(deadlock) {
  if (IS_CHOSEN) {
    __syncwarp();
  }
  __syncthreads();
}

FAULT(store) {
  if (IS_CHOSEN) {
    bad[threadIdx.x] = 1;
  }
}

FAULT(load_after_a_shuffle) {
  __shared__ int values[64];
  const int at = __shfl_xor_sync(~0u, threadIdx.x ^ 1, 1);
  values[threadIdx.y * 32 + threadIdx.x] = IS_CHOSEN ? bad[at] : 0;
  __syncthreads();
  if (values[0] == 1) {
    __trap();
  }
}

FAULT(print) {
  if (IS_CHOSEN) {
    printf("%s.", reinterpret_cast<const char*>(bad + 5));
  }
}

__device__ int descend(volatile int* above) {
  volatile int own[64];
  own[0] = above == nullptr ? 0 : above[0];
  return own[0] == 1 ? 0 : descend(own) + own[0];
}

FAULT(recursion) {
  if (IS_CHOSEN) {
    *bad = descend(bad);
  }
}

__global__ void add_one(int* sum) {
  __syncthreads();
  atomicAdd(sum, 1);
}

// Gives what each way of waiting returns, what cudaGetLastError then does twice,
// and how many threads a new launch runs.
extern "C" void aftermath(int* results) {
  cudaEvent_t event;
  int* sum;
  cudaEventCreate(&event);
  cudaEventRecord(event);
  cudaMalloc(&sum, sizeof(int));
  results[0] = cudaDeviceSynchronize();
  results[1] = cudaMemcpy(results + 6, sum, sizeof(int), cudaMemcpyDeviceToHost);
  results[2] = cudaStreamSynchronize(nullptr);
  results[3] = cudaEventSynchronize(event);
  results[4] = cudaGetLastError();
  results[5] = cudaGetLastError();
  cudaMemset(sum, 0, sizeof(int));
  add_one<<<3, 64>>>(sum);
  cudaMemcpy(results + 6, sum, sizeof(int), cudaMemcpyDeviceToHost);
  cudaFree(sum);
  cudaEventDestroy(event);
}

extern "C" void assert_on_the_host(int value) {
  assert(value == 0);
}

__global__ void fill_from(char* first) {
  first[blockIdx.x * blockDim.x + threadIdx.x] = -1;
}

extern "C" void stray(char* data, int offset, int bytes) {
  fill_from<<<bytes / 64, 64>>>(data + offset);
}

// Whether buffers are unharmed by writes around their neighbours.
extern "C" bool stray_from_buffers() {
  char* buffers[64];
  char seen[400], zeros[400] = {};
  for (char*& buffer : buffers) {
    cudaMalloc(&buffer, 400);
    cudaMemset(buffer, 0, 400);
  }
  bool are_unharmed = true;
  for (int at = 0; at < 64; at += 2) {
    stray(buffers[at], -128, 4096);
  }
  for (int at = 0; at < 64; ++at) {
    cudaMemcpy(seen, buffers[at], 400, cudaMemcpyDeviceToHost);
    are_unharmed = are_unharmed && (at % 2 == 0 || memcmp(seen, zeros, 400) == 0);
    cudaFree(buffers[at]);
  }
  return are_unharmed;
}
