// Operations that C++ leaves undefined and a GPU does not. The cases are as in
// case.cuh, and only clang gives them this meaning.
#include <climits>

#include "case.cuh"

CASE(cast_to_int) {
  OWN = static_cast<int>((static_cast<int>(threadIdx.x) - 1) * 1e8f * n);
}

CASE(cast_to_unsigned) {
  OWN = static_cast<unsigned>((static_cast<int>(threadIdx.x) - 1) * 1e8f * n);
}

CASE(cast_of_nan) {
  OWN = 1 + static_cast<int>(sqrtf(-1.0f * n - threadIdx.x));
}

CASE(shift_left) {
  OWN = __popc(~0u << threadIdx.x);
}

CASE(shift_right) {
  OWN = -n * 10000000 >> threadIdx.x;
}

// The results of these two are not specified.
CASE(division_by_zero) {
  const int divisor = threadIdx.x % 2;
  OWN = n / divisor + n % divisor;
  __syncthreads();
  OWN *= divisor;
}

CASE(division_that_overflows) {
  const int is_odd = threadIdx.x % 2;
  OWN = (INT_MIN + n * is_odd) / (99 - n);
  __syncthreads();
  OWN *= is_odd;
}

__host__ __device__ int architecture() {
#ifdef __CUDA_ARCH__
  return __CUDA_ARCH__;
#else
  return 1;
#endif
}

__global__ void add_architecture(int* out, int on_host) {
  OWN = architecture() + on_host;
}

extern "C" int architecture_of_each_side(int* out) {
  add_architecture<<<2, 64>>>(out, architecture());
  return cudaDeviceSynchronize();
}
