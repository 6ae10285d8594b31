// Kernels that the pass must notice something about. A comment gives the reason
// why one runs on fibers. `main` returns the number of the first that is wrong.
#include <cstdio>

__device__ int sum_down(int* shared, int width) {
  if (width == 0) {
    return shared[0];
  }
  if (threadIdx.x < width) {
    shared[threadIdx.x] += shared[threadIdx.x + width];
  }
  __syncthreads();
  return sum_down(shared, width / 2);
}

// recursive: it waits in sum_down, which cannot be inlined
__global__ void recursive(int* out) {
  __shared__ int shared[64];
  shared[threadIdx.x] = 1;
  __syncthreads();
  out[threadIdx.x] = sum_down(shared, blockDim.x / 2) - 64 + threadIdx.x;
}

__device__ int mirrored(int value) {
  return __shfl_xor_sync(~0U, value, 31) ^ 31;
}
__device__ int (*chosen)(int) = mirrored;

// pointed: it calls through a pointer, perhaps to a barrier
__global__ void pointed(int* out) {
  out[threadIdx.x] = chosen(threadIdx.x);
}

__device__ int lock, tickets;

// locking: it spins on a lock
__global__ void locking(int* out) {
  while (atomicCAS(&lock, 0, 1) != 0) {
  }
  const int ticket = tickets++;
  __threadfence();
  atomicExch(&lock, 0);
  out[ticket] = ticket;
}

// by_axis: it uses the address of threadIdx or one of its kin
__global__ void by_axis(int* out) {
  out[threadIdx.x] = (&threadIdx.x)[out[threadIdx.x]];
}

__device__ int depth_of(int left) {
  return left == 0 ? threadIdx.x : depth_of(left - 1) + depth_of(0) - threadIdx.x;
}

__global__ void index_in_recursion(int* out) {
  out[threadIdx.x] = depth_of(out[threadIdx.x] + 3);
}

// Each thread waits for the one after it.
__global__ void relay(int* out) {
  __shared__ volatile int turn;
  if (threadIdx.x == 0) {
    turn = blockDim.x - 1;
  }
  __syncthreads();
  while (turn != threadIdx.x) {
  }
  out[threadIdx.x] = turn;
  turn = threadIdx.x - 1;
}

__global__ void never_set(int* out) {
  int first;
  if (threadIdx.x % 32 == 0) {
    first = threadIdx.x;
  }
  out[threadIdx.x] = __shfl_sync(~0U, first, 0) + threadIdx.x % 32;
}

struct Table {
  int entries[500];
};

__global__ void changed_table(int* out, Table table) {
  table.entries[threadIdx.x % 7] += threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = table.entries[out[threadIdx.x] + threadIdx.x % 7];
}

// One thread leaves the loop at each turn, and the last one first.
__global__ void triangle(int* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  for (int turn = 0; turn < n - i; ++turn) {
    out[i] = turn;
  }
}

bool counts_down(int n) {
  int* out;
  cudaMallocManaged(&out, n * sizeof(int));
  triangle<<<n / 256, 256>>>(out, 8000);
  return cudaDeviceSynchronize() == cudaSuccess && out[0] == 7999 && out[7998] == 1;
}

template <typename... Extra>
bool counts_up(void (*kernel)(int*, Extra...), Extra... extra) {
  int* out;
  cudaMallocManaged(&out, 64 * sizeof(int));
  cudaMemset(out, 0, 64 * sizeof(int));
  kernel<<<1, 64>>>(out, extra...);
  bool is_right = cudaDeviceSynchronize() == cudaSuccess;
  for (int at = 0; at < 64; ++at) {
    is_right = is_right && out[at] == at;
  }
  return is_right;
}

const bool works_before_main = counts_up(never_set);

int main() {
  const bool verdicts[] = {
      works_before_main,  counts_up(recursive), counts_up(pointed),
      counts_up(locking), counts_up(by_axis),   counts_up(index_in_recursion),
      counts_up(relay),   counts_up(changed_table, Table{}), counts_down(1 << 22)};
  for (int at = 0; at < sizeof verdicts; ++at) {
    if (!verdicts[at]) {
      return at + 1;
    }
  }
}
