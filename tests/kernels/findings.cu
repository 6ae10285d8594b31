// Kernels for --sanitize. Each has one fault, unless it is told to be mended.
// All get 128 floats in `x` and `y`, and two blocks of 64 threads.
#define KERNEL(name) \
  extern "C" __global__ void name(float* x, float* y, int mended)
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

__device__ int counts[4];
__device__ unsigned blocks_done;

KERNEL(one_past_the_end) {
  y[INDEX] = x[INDEX + (mended ? 0 : 1)] + 1;  // out-of-bounds
}

KERNEL(past_a_shared_array) {
  __shared__ float row[64];
  row[threadIdx.x + (mended ? 0 : 1)] = 1;  // out-of-bounds
  __syncthreads();
  y[INDEX] = row[1];
}

KERNEL(past_a_variable) {
  atomicAdd(&counts[threadIdx.x % (mended ? 4 : 5)], 1);  // out-of-bounds
}

KERNEL(misaligned_vector) {
  const float4 four = *(float4*)(x + (mended ? 4 : 2));  // misaligned
  y[INDEX] = four.x + four.y + four.z + four.w;
}

KERNEL(missing_barrier) {
  __shared__ float row[64];
  row[threadIdx.x] = threadIdx.x;  // shared-race
  if (mended)
    __syncthreads();
  y[INDEX] = row[63 - threadIdx.x] * 2;  // shared-race
}

KERNEL(missing_warp_barrier) {
  __shared__ unsigned char row[64];
  row[threadIdx.x] = threadIdx.x + 1;  // shared-race
  if (mended)
    __syncwarp();
  y[INDEX] = row[threadIdx.x ^ 1];  // shared-race
}

KERNEL(sum_without_atomics) {
  if (threadIdx.x != 0)
    return;
  if (mended)
    atomicAdd(y, x[blockIdx.x]);
  else
    *y += x[blockIdx.x];  // global-race
}

KERNEL(last_block_without_a_fence) {
  if (threadIdx.x != 0)
    return;
  y[blockIdx.x] = 5;  // global-race
  if (mended)
    __threadfence();
  if (atomicInc(&blocks_done, 1) == 1)
    x[0] = y[0] + y[1];  // global-race
}

KERNEL(barrier_in_a_condition) {
  if (mended || threadIdx.x < 32)
    __syncthreads();
  y[INDEX] = 2;  // divergent-barrier
}

KERNEL(shared_memory_never_written) {
  __shared__ float row[64];
  if (mended || threadIdx.x < 32)
    row[threadIdx.x] = 1;
  __syncthreads();
  y[INDEX] = row[threadIdx.x] * 2;  // unwritten
}

KERNEL(unwritten_value_in_a_shuffle) {
  __shared__ int sums[32];
  if (threadIdx.x < 2)
    sums[threadIdx.x] = 1;
  __syncthreads();
  const int lane = threadIdx.x % 32;
  int sum = lane < 2 || !mended ? sums[lane] : 0;  // unwritten
  for (int step = 16; step != 0; step /= 2)
    sum += __shfl_down_sync(~0U, sum, step);
  if (threadIdx.x == 0)
    y[blockIdx.x] = sum;
}

KERNEL(unwritten_value_in_a_condition) {
  __shared__ unsigned char flags[64];
  if (mended || threadIdx.x < 32)
    flags[threadIdx.x] = 1;
  __syncthreads();
  if (flags[threadIdx.x] != 0)  // unwritten
    y[INDEX] = 1;
}

KERNEL(unwritten_value_in_a_vote) {
  __shared__ float first[64], second[64];
  if (mended || threadIdx.x != 5)
    first[threadIdx.x] = 1;
  __syncthreads();
  second[threadIdx.x] = first[63 - threadIdx.x];
  __syncthreads();
  y[INDEX] = __ballot_sync(~0U, second[threadIdx.x ^ 1] > 0);  // unwritten
}

KERNEL(past_swapped_arrays) {
  __shared__ float first[64], second[64];
  first[threadIdx.x] = second[threadIdx.x] = 1;
  __syncthreads();
  const float* row = x[0] > 0 ? first : second;
  y[INDEX] = row[threadIdx.x + (mended ? 0 : 1)];  // out-of-bounds
}

KERNEL(write_before_all_have_read) {
  __shared__ float row[64];
  for (int turn = 0; turn < x[0] + 1; ++turn) {
    row[threadIdx.x] = turn;  // shared-race
    __syncthreads();
    y[INDEX] += row[63 - threadIdx.x];  // shared-race
    if (mended)
      __syncthreads();
  }
}

KERNEL(blocks_that_overlap) {
  const int start = blockIdx.x * (mended ? 64 : 63);
  ((short*)y)[start + threadIdx.x] = INDEX + 1;  // global-race
}

KERNEL(scattered_past_the_end) {
  y[INDEX] = x[INDEX * INDEX % (mended ? 128 : 137)] + 1;  // out-of-bounds
}

// Common ways that look like faults, and do no harm.
KERNEL(harmless) {
  __shared__ volatile float sums[64];
  if (threadIdx.x >= 48)
    return;
  x[0] = 7;
  sums[threadIdx.x] = 1;
  __syncthreads();
  if (threadIdx.x < 16)
    sums[threadIdx.x] += sums[threadIdx.x + 1];
  __shared__ int partly_written[64];
  if (threadIdx.x < 8)
    partly_written[threadIdx.x] = 1;
  __syncthreads();
  const int doubled = 2 * partly_written[threadIdx.x];
  y[1 + INDEX] = threadIdx.x < 8 ? doubled : 0;
  int old = *(int*)y, expected;
  do {
    expected = old;
    old = atomicCAS((int*)y, expected, expected + 1);
  } while (old != expected);
}

// The checks do not see what the C library writes.
KERNEL(harmless_in_shared_memory) {
  __shared__ float sines[64], cosines[64], zeros[16];
  memset(zeros, 0, sizeof zeros);
  sincosf(0 * x[0], &sines[threadIdx.x], &cosines[threadIdx.x]);
  __syncthreads();
  y[INDEX] = sines[1] + cosines[63 - threadIdx.x] + zeros[threadIdx.x % 16];
}

KERNEL(copies) {
  y[INDEX] = x[INDEX];
}

KERNEL(doubles) {
  y[INDEX] = x[INDEX] * 2;
}
