// A case runs as two blocks of 64 threads with n = 100, and test_kernels.py
// says what each thread should write.
#pragma once

#define CASE(name)                                \
  __global__ void name##_kernel(int* out, int n); \
  extern "C" int name(int* out) {                 \
    name##_kernel<<<2, 64, 256>>>(out, 100);      \
    return cudaDeviceSynchronize();               \
  }                                               \
  __global__ void name##_kernel(int* out, int n)
#define OWN out[blockIdx.x * blockDim.x + threadIdx.x]
