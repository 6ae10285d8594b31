// As NVRTC is given it: there is no host code.
#include <cooperative_groups.h>
#include <cuda_fp16.h>

__constant__ float weights[2];
__device__ int launches;

struct Line {
  double slope;
  int offset;
};

extern "C" {
#define REVERSE(name, type)                                                  \
  __global__ void __launch_bounds__(64) name(const type* in, type* out) {    \
    extern __shared__ type name##_tile[];                                    \
    name##_tile[threadIdx.x] = in[blockIdx.x * blockDim.x + threadIdx.x];    \
    __syncthreads();                                                         \
    out[blockIdx.x * blockDim.x + threadIdx.x] =                             \
        name##_tile[blockDim.x - 1 - threadIdx.x];                           \
  }
REVERSE(reverse_floats, float)

__global__ void arguments(
    double* out, int number, float single, double wide, bool flag, __half small,
    const int& referred, Line line, const float* absent) {
  const double all[] = {double(number), single, wide, double(flag), __half2float(small),
                        double(referred), line.slope + line.offset, absent ? 1.0 : 0.0};
  out[threadIdx.x] = all[threadIdx.x];
}
}

extern "C" __global__ void weigh(float* x) {
  x[threadIdx.x] *= weights[threadIdx.x % 2] * FACTOR;
  if (threadIdx.x == 0) {
    ++launches;
  }
}

extern "C" __global__ void swap_blocks(float* x) {
  const float other = x[1 - blockIdx.x];
  cooperative_groups::this_grid().sync();
  x[blockIdx.x] = other;
}

extern "C" __global__ void fail() {
  assert(threadIdx.x == 0);
}

namespace maths {
template <typename T, int kStep>
__global__ void count(T* x) {
  x[threadIdx.x] = threadIdx.x * kStep;
}
}  // namespace maths
