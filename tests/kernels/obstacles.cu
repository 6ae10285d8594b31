// Kernels that the pass must notice something about. A comment gives the reason
// why one runs on fibers. `main` returns the number of the first that is wrong.
#include <cstdlib>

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

__device__ int scanned(volatile int* lanes) {
  lanes[threadIdx.x] = threadIdx.x % 32 != 0;
  for (int step = 1; step < 32; step *= 2) {
    if (threadIdx.x % 32 >= step) {
      lanes[threadIdx.x] += lanes[threadIdx.x - step];
    }
  }
  return lanes[threadIdx.x];
}
__device__ int (*chosen)(volatile int*) = scanned;

// pointed: it calls through a pointer, perhaps to a barrier
__global__ void pointed(int* out) {
  __shared__ int lanes[64];
  out[threadIdx.x] = chosen(lanes) + threadIdx.x / 32 * 32;
}

__device__ int flag, tickets;
__device__ int* lock = &flag;

// locking: it spins on a lock
__global__ void locking(int* out) {
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  const int ticket = tickets++;
  __threadfence();
  atomicExch(lock, 0);
  out[ticket] = ticket;
}

__device__ int x_of(const uint3& index, int left) {
  return left == 0 ? index.x : x_of(index, left - 1);
}

// by_reference: it uses the address of threadIdx or one of its kin
__global__ void by_reference(int* out) {
  out[threadIdx.x] = x_of(threadIdx, out[threadIdx.x] + 1);
}

__device__ int depth_of(int left) {
  return left == 0 ? threadIdx.x
                   : depth_of(left - 1) + depth_of(0) - threadIdx.x;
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

struct Entries {
  int entries[500];
};

__global__ void changed_table(int* out, Entries table) {
  table.entries[threadIdx.x % 7] += threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = table.entries[out[threadIdx.x] + threadIdx.x % 7];
}

__global__ void double_buffered(int* out) {
  __shared__ int first[64], second[64];
  int* buffers[] = {first, second};
  buffers[out[threadIdx.x] + 1][63 - threadIdx.x] = 63 - threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = second[threadIdx.x];
}

// With one barrier, as in many programs: a warp must not start on the second
// sum while another still reads the first.
__device__ int sum_of_block(int value) {
  __shared__ int sums[32];
  sums[threadIdx.x / 32] = value;
  __syncthreads();
  value = threadIdx.x % 32 < 2 ? sums[threadIdx.x % 32] : 0;
  return value + __shfl_xor_sync(~0U, value, 1);
}

__global__ void summed_twice(int* out) {
  const int first = sum_of_block(1);
  const int second = sum_of_block(5);
  out[threadIdx.x] =
      threadIdx.x + (threadIdx.x % 32 < 2 ? 5 * first - second : 0);
}

__global__ void active_by_turn(int* out) {
  const int turns = 2 + out[threadIdx.x];
  for (int turn = 0; turn < turns; ++turn) {
    if ((threadIdx.x + turn) % 2 == 0) {
      out[threadIdx.x] = threadIdx.x + __popc(__activemask()) - 16;
    }
  }
}

__constant__ int zero_by_then[1] = {9};
__managed__ int set_before_main = 0;
const int copied_before_main = ++set_before_main;

__global__ void variables(int* out, float near_one) {
  const float unfused = __fadd_rn(near_one * near_one, -1);
  out[threadIdx.x] = threadIdx.x * set_before_main * (unfused == 0x1p-11f) +
                     zero_by_then[0] + (static_cast<int>(1e10f) != 0x7FFFFFFF);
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
  return cudaDeviceSynchronize() == cudaSuccess && out[0] == 7999 &&
         out[7998] == 1;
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
const struct AfterMain {
  ~AfterMain() {
    if (!counts_up(relay) || !counts_down(1 << 22)) {
      _Exit(99);
    }
  }
} after_main;

int main() {
  const int zero = copied_before_main - 1;
  cudaMemcpyToSymbol(zero_by_then, &zero, sizeof zero);
  const bool verdicts[] = {
      works_before_main,
      counts_up(recursive),
      counts_up(pointed),
      counts_up(locking),
      counts_up(by_reference),
      counts_up(index_in_recursion),
      counts_up(relay),
      counts_up(changed_table, Entries{}),
      counts_down(1 << 22),
      counts_up(double_buffered),
      counts_up(summed_twice),
      counts_up(active_by_turn),
      counts_up(variables, 1 + 0x1p-12f)};
  for (int at = 0; at < sizeof verdicts; ++at) {
    if (!verdicts[at]) {
      return at + 1;
    }
  }
}
