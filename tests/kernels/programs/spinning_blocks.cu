// Blocks that spin until later blocks have done something.
// ways: loops fibers
#include <thread>

#include "expect.cuh"

__device__ void wait_for_grid(unsigned* arrivals, unsigned goal) {
  __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    atomicAdd(arrivals, 1);
    while (atomicAdd(arrivals, 0) < goal) {
    }
  }
  __syncthreads();
}

__global__ void sum_twice(unsigned* arrivals, int* sums) {
  for (unsigned turn = 0; turn < 2; ++turn) {
    atomicAdd(&sums[turn], turn == 0 ? 1 : sums[0]);
    wait_for_grid(arrivals, (turn + 1) * gridDim.x);
  }
}

// Each waits for the next, and the last may fail.
__global__ void from_the_last(volatile int* counts, int* last) {
  int count = 0;
  if (blockIdx.x == gridDim.x - 1) {
    count = *last;
  } else {
    while ((count = counts[blockIdx.x + 1]) == 0) {
    }
  }
  counts[blockIdx.x] = count + 1;
}

// A lock's holder is running, so its waiters need no further blocks to start.
__global__ void under_lock(int* lock, int* inside, int* most_inside, volatile int* total) {
  atomicMax(most_inside, atomicAdd(inside, 1) + 1);
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  __nanosleep(1'000'000);
  *total = *total + 1;
  __threadfence();
  atomicExch(lock, 0);
  atomicSub(inside, 1);
}

// As in a product that is split along z. The first layer is slow to clear.
__global__ void clear_then_add(int* sum, volatile int* delay) {
  if (blockIdx.z == 0) {
    for (int turn = 0; turn < 1 << 20; ++turn) {
      *delay = turn;
    }
    *sum = 0;
  }
  atomicAdd(sum, 1);
}

// Lanes with the same key gather their values, and count on being in step.
__global__ void add_by_leaders(float* sums, int rounds) {
  __shared__ float gathered[64];
  const int key = threadIdx.x % 3;
  const int leader = threadIdx.x / 32 * 32 + __ffs(__match_any_sync(~0U, key)) - 1;
  float* place = gathered + leader;
  for (int round = 0; round < rounds; ++round) {
    if (leader == threadIdx.x) {
      *place = 0;
    }
    atomicAdd(place, 1.0F);
    if (leader == threadIdx.x) {
      atomicAdd(sums + key, *place);
    }
  }
}

int main() {
  float* by_key = managed<float>(3);
  add_by_leaders<<<2, 64>>>(by_key, 5);
  EXPECT_OK(cudaDeviceSynchronize());
  EXPECT(by_key[0] == 220 && by_key[1] == 210 && by_key[2] == 210);

  const int processors = std::thread::hardware_concurrency(), blocks = 2 * processors + 40;
  int* cells = managed<int>(4);
  under_lock<<<blocks, 1>>>(cells, cells + 1, cells + 2, cells + 3);
  EXPECT_OK(cudaDeviceSynchronize());
  EXPECT(cells[3] == blocks && cells[2] <= processors);

  int* layered = managed<int>(2);
  clear_then_add<<<dim3(1, 1, 8), 1>>>(layered, layered + 1);
  EXPECT_OK(cudaDeviceSynchronize());
  EXPECT(*layered == 8);

  int* sums = managed<int>(2);
  sum_twice<<<40, 32>>>(managed<unsigned>(), sums);
  EXPECT_OK(cudaDeviceSynchronize());
  EXPECT(sums[0] == 1280 && sums[1] == 1280 * 1280);

  from_the_last<<<20, 1>>>(managed<int>(20), nullptr);
  EXPECT(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
  cudaGetLastError();
  int* counts = managed<int>(20);
  from_the_last<<<20, 1>>>(counts, managed<int>());
  EXPECT_OK(cudaDeviceSynchronize());
  EXPECT(counts[0] == 20);
  return passed();
}
