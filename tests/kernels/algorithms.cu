// Well-known kernels, written as they usually are.
#include <math_constants.h>

namespace {

constexpr int kTile = 16;

int blocks_for(int count, int size) {
  return (count + size - 1) / size;
}

__global__ void gelu_kernel(const float* __restrict__ in, float* out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) {
    float x = in[i];
    out[i] =
        0.5f * x * (1 + tanhf(0.7978845608f * (x + 0.044715f * x * x * x)));
  }
}

__global__ void __launch_bounds__(kTile* kTile) matmul_kernel(
    const float* a, const float* b, float* c, int m, int k, int n) {
  __shared__ float left[kTile][kTile], right[kTile][kTile];
  int tx = threadIdx.x, ty = threadIdx.y;
  int row = blockIdx.y * kTile + ty, column = blockIdx.x * kTile + tx;
  float sum = 0;
  for (int start = 0; start < k; start += kTile) {
    left[ty][tx] = row < m && start + tx < k ? a[row * k + start + tx] : 0;
    right[ty][tx] =
        column < n && start + ty < k ? b[(start + ty) * n + column] : 0;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kTile; ++i) {
      sum += left[ty][i] * right[i][tx];
    }
    __syncthreads();
  }
  if (row < m && column < n) {
    c[row * n + column] = sum;
  }
}

__global__ void tree_kernel(const float* in, float* out, int n) {
  extern __shared__ float partial[];
  unsigned t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
  partial[t] = i < n ? in[i] : 0;
  __syncthreads();
  for (unsigned step = blockDim.x / 2; step > 0; step >>= 1) {
    if (t < step) {
      partial[t] += partial[t + step];
    }
    __syncthreads();
  }
  if (t == 0) {
    atomicAdd(out, partial[0]);
  }
}

__device__ __forceinline__ float warp_sum(float value) {
  for (int step = warpSize / 2; step > 0; step /= 2) {
    value += __shfl_xor_sync(~0U, value, step);
  }
  return value;
}

__device__ float block_sum(float value) {
  static __shared__ float sums[32];
  const int lane = threadIdx.x % warpSize;
  value = warp_sum(value);
  __syncthreads();
  if (lane == 0) {
    sums[threadIdx.x / warpSize] = value;
  }
  __syncthreads();
  return warp_sum(lane < blockDim.x / warpSize ? sums[lane] : 0);
}

__global__ void shuffle_kernel(const float* in, float* out, int n) {
  float sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n;
       i += gridDim.x * blockDim.x) {
    sum += __ldg(in + i);
  }
  sum = block_sum(sum);
  if (threadIdx.x == 0) {
    atomicAdd(out, sum);
  }
}

__device__ void finish_in_lockstep(volatile float* partial, int t) {
  for (int step = 32; step > 0; step /= 2) {
    partial[t] += partial[t + step];
  }
}

__global__ void lockstep_kernel(const float* in, float* out, int n) {
  __shared__ float partial[64];
  int i = blockIdx.x * 64 + threadIdx.x;
  partial[threadIdx.x] = i < n ? in[i] : 0;
  __syncthreads();
  if (threadIdx.x < 32) {
    finish_in_lockstep(partial, threadIdx.x);
  }
  if (threadIdx.x == 0) {
    atomicAdd(out, partial[0]);
  }
}

// One block for each row, in this kernel and the next two.
__global__ void scan_kernel(const float* in, float* out, int n) {
  __shared__ float buffers[2][64];
  const int t = threadIdx.x;
  in += blockIdx.x * n;
  out += blockIdx.x * n;
  float carry = 0;
  for (int start = 0; start < n; start += 64) {
    int side = 0;
    buffers[0][t] = start + t < n ? in[start + t] : 0;
    __syncthreads();
    for (int step = 1; step < 64; step *= 2) {
      side = 1 - side;
      buffers[side][t] =
          buffers[1 - side][t] + (t >= step ? buffers[1 - side][t - step] : 0);
      __syncthreads();
    }
    if (start + t < n) {
      out[start + t] = carry + buffers[side][t];
    }
    carry += buffers[side][63];
    __syncthreads();
  }
}

__global__ void softmax_kernel(const float* in, float* out, int n) {
  __shared__ float partial[64];
  const int t = threadIdx.x;
  const float* row = in + blockIdx.x * n;
  float most = -CUDART_INF_F;
  for (int i = t; i < n; i += blockDim.x) {
    most = fmaxf(most, row[i]);
  }
  partial[t] = most;
  for (int step = 32; step > 0; step /= 2) {
    __syncthreads();
    if (t < step) {
      partial[t] = max(partial[t], partial[t + step]);
    }
  }
  __syncthreads();
  most = partial[0];
  __syncthreads();
  partial[t] = 0;
  for (int i = t; i < n; i += blockDim.x) {
    partial[t] += __expf(row[i] - most);
  }
  __syncthreads();
  float sum = 0;
  for (int i = 0; i < 64; ++i) {
    sum += partial[i];
  }
  for (int i = t; i < n; i += blockDim.x) {
    out[blockIdx.x * n + i] = exp(row[i] - most) / sum;
  }
}

__global__ void layer_norm_kernel(const float* in, float* out, int n) {
  in += blockIdx.x * n;
  float sum = 0, squares = 0;
  for (int i = threadIdx.x; i < n; i += blockDim.x) {
    sum += in[i];
  }
  const float mean = block_sum(sum) / n;
  for (int i = threadIdx.x; i < n; i += blockDim.x) {
    squares += (in[i] - mean) * (in[i] - mean);
  }
  const float scale = rsqrtf(block_sum(squares) / n + 1e-5f);
  for (int i = threadIdx.x; i < n; i += blockDim.x) {
    out[blockIdx.x * n + i] = (in[i] - mean) * scale;
  }
}

__global__ void histogram_kernel(const unsigned char* in, int* out, int n) {
  __shared__ int counts[256];
  for (int i = threadIdx.x; i < 256; i += blockDim.x) {
    counts[i] = 0;
  }
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n;
       i += gridDim.x * blockDim.x) {
    atomicAdd(&counts[in[i]], 1);
  }
  __syncthreads();
  for (int i = threadIdx.x; i < 256; i += blockDim.x) {
    atomicAdd(out + i, counts[i]);
  }
}

// A thread for each query, with a running softmax over tiles of keys.
template <int kWidth>
__global__ void attention_kernel(
    const float* q, const float* k, const float* v, float* out, int n) {
  extern __shared__ float tiles[];
  float *keys = tiles, *values = &tiles[kTile * kWidth];
  const int head = blockIdx.y * n * kWidth;
  const int query = min(blockIdx.x * blockDim.x + threadIdx.x, n - 1);
  float most = -INFINITY, total = 0, sums[kWidth] = {};
  for (int start = 0; start < n; start += kTile) {
    const int count = min(kTile, n - start);
    for (int i = threadIdx.x; i < count * kWidth; i += blockDim.x) {
      keys[i] = k[head + start * kWidth + i];
      values[i] = v[head + start * kWidth + i];
    }
    __syncthreads();
    for (int key = 0; key < count; ++key) {
      float score = 0;
      for (int i = 0; i < kWidth; ++i) {
        score += q[head + query * kWidth + i] * keys[key * kWidth + i];
      }
      score *= rsqrtf(kWidth);
      const float next = max(most, score);
      const float fade = expf(most - next), weight = expf(score - next);
      for (int i = 0; i < kWidth; ++i) {
        sums[i] = sums[i] * fade + weight * values[key * kWidth + i];
      }
      total = total * fade + weight;
      most = next;
    }
    __syncthreads();
  }
  for (int i = 0; i < kWidth; ++i) {
    out[head + query * kWidth + i] = sums[i] / total;
  }
}

}  // namespace

extern "C" {

void gelu(const float* in, float* out, int n) {
  gelu_kernel<<<blocks_for(n, 100), 100>>>(in, out, n);
}
void matmul(const float* a, const float* b, float* c, int m, int k, int n) {
  const dim3 grid(blocks_for(n, kTile), blocks_for(m, kTile));
  matmul_kernel<<<grid, dim3(kTile, kTile)>>>(a, b, c, m, k, n);
}
void tree_sum(const float* in, float* out, int n) {
  tree_kernel<<<blocks_for(n, 256), 256, 256 * sizeof(float)>>>(in, out, n);
}
void shuffle_sum(const float* in, float* out, int n) {
  shuffle_kernel<<<7, 96>>>(in, out, n);
}
void lockstep_sum(const float* in, float* out, int n) {
  lockstep_kernel<<<blocks_for(n, 64), 64>>>(in, out, n);
}
void scan(const float* in, float* out, int rows, int n) {
  scan_kernel<<<rows, 64>>>(in, out, n);
}
void softmax(const float* in, float* out, int rows, int n) {
  softmax_kernel<<<rows, 64>>>(in, out, n);
}
void layer_norm(const float* in, float* out, int rows, int n) {
  layer_norm_kernel<<<rows, 128>>>(in, out, n);
}
void histogram(const unsigned char* in, int* out, int n) {
  histogram_kernel<<<13, 100>>>(in, out, n);
}
void attention(
    const float* q, const float* k, const float* v, float* out, int heads,
    int n) {
  const dim3 grid(blocks_for(n, 24), heads);
  attention_kernel<8>
      <<<grid, 24, 2 * kTile * 8 * sizeof(float)>>>(q, k, v, out, n);
}
}
