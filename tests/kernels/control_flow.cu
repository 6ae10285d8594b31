// Kernels that are easy to translate wrongly.
#include "case.cuh"

CASE(barrier_after_return) {
  extern __shared__ int seen[];
  const int t = threadIdx.x;
  if (t >= 40) {
    return;
  }
  seen[t] = t;
  __syncthreads();
  OWN = seen[39 - t];
}

CASE(changed_parameters) {
  out += blockIdx.x * blockDim.x;
  n += threadIdx.x;
  __syncthreads();
  out += threadIdx.x;
  *out++ = n--;
  out[-1] += n;
}

CASE(snapshot_of_a_counter) {
  int base = 1;
  const int first = base + threadIdx.x;
  for (int turn = 0; turn < 3; ++turn) {
    const int before = base;
    base *= 2;
    __syncthreads();
    OWN += before + first;
  }
}

CASE(pointer_to_a_local_array) {
  int own[4];
  int* alias = own;
  for (int i = 0; i < 4; ++i) {
    own[i] = threadIdx.x + i;
  }
  __syncthreads();
  OWN = alias[n % 4] + alias[3];
}

CASE(pointer_to_a_local_vector) {
  int2 pair = make_int2(threadIdx.x, n);
  const int* parts;
  parts = reinterpret_cast<int*>(&pair);
  __syncthreads();
  OWN = parts[n % 2] + parts[1];
}

struct Pack {
  int parts[2];
};

CASE(pointer_to_a_member) {
  Pack pack;
  int* parts = pack.parts;
  parts[n % 2] = threadIdx.x;
  __syncthreads();
  OWN = parts[0];
}

CASE(changed_through_a_cast) {
  unsigned bits = 0;
  (int&)bits = threadIdx.x;
  __syncthreads();
  OWN = bits;
}

// Hidden by a local below.
constexpr int offset = 1000;

CASE(derived_from_a_dead_local) {
  OWN = 1;
  const int offset = threadIdx.x;
  const int twice = 2 * offset;
  __syncthreads();
  OWN += twice;
}

CASE(division_after_return) {
  const int t = threadIdx.x;
  if (t == 0) {
    return;
  }
  __syncthreads();
  const int share = n / t;
  if (share > 2) {
    OWN = share;
  }
}

CASE(stride_from_a_wrapped_start) {
  for (unsigned i = threadIdx.x - 1; i < n; i += blockDim.x) {
    OWN += 1;
  }
}

CASE(stride_with_continue) {
  for (int i = threadIdx.x; i <= n; i += 16) {
    if (i % 3 == 0) {
      continue;
    }
    OWN += i;
  }
}

CASE(barrier_under_a_thread_condition) {
  __shared__ int total;
  if (threadIdx.x == 0) {
    total = 0;
  }
  __syncthreads();
  for (int i = threadIdx.x; i < 192; i += 64) {
    atomicAdd(&total, 1);
    __syncthreads();
  }
  if (threadIdx.x < n) {
    __syncthreads();
    OWN = total;
  }
}

CASE(lockstep_in_two_statements) {
  __shared__ volatile int partial[128];
  const int t = threadIdx.x + threadIdx.x / 32 * 32;
  int sum = threadIdx.x % 32;
  partial[t + 32] = 0;
  for (int step = 16; step > 0; step /= 2) {
    partial[t] = sum;
    sum += partial[t + step];
  }
  OWN = sum;
}

CASE(lockstep_under_conditions) {
  __shared__ volatile int most[96];
  const int t = threadIdx.x;
  most[t] = t < 32 ? t * 7 % 32 : 0;
  __syncthreads();
  if (t < 32) {
    for (int step = 16; step > 0; step /= 2) {
      if (most[t + step] > most[t]) {
        most[t] = most[t + step];
      }
    }
  }
  __syncthreads();
  OWN = most[t];
}

// These two race, but a GPU's threads all read before any writes.
CASE(reuse_straight_after_a_broadcast) {
  __shared__ int partial[64];
  partial[threadIdx.x] = n;
  __syncthreads();
  const int result = partial[0];
  partial[threadIdx.x] = result + 1;
  __syncthreads();
  OWN = partial[threadIdx.x];
}

__device__ int first_of_block(int value) {
  __shared__ int values[64];
  values[threadIdx.x] = value;
  __syncthreads();
  return values[0];
}

CASE(reuse_by_a_second_call) {
  const int first = first_of_block(n + threadIdx.x);
  OWN = first + first_of_block(7);
}

CASE(break_from_a_loop_with_barriers) {
  for (int turn = 0; turn < n; ++turn) {
    __syncthreads();
    if (turn == 3) {
      break;
    }
    OWN += turn;
  }
}

__device__ void add_to(int& sum, int more) {
  sum += more;
}

CASE(changed_by_a_function) {
  int sum = 5;
  add_to(sum, threadIdx.x);
  __syncthreads();
  OWN = sum;
}

struct Reference {
  __device__ explicit Reference(const int& value) : value(value) {}
  const int& value;
};

CASE(kept_reference) {
  int value = n + threadIdx.x;
  Reference kept(value);
  __syncthreads();
  OWN = kept.value;
}

#define AS_INT(x) ((int&)(x))

CASE(written_through_a_macro) {
  float value = 0;
  AS_INT(value) = threadIdx.x;
  __syncthreads();
  OWN = __float_as_int(value);
}

CASE(shared_in_a_loop) {
  for (int turn = 0; turn < 2; ++turn) {
    __shared__ int kept[64];
    if (turn > 0) {
      OWN = kept[63 - threadIdx.x];
    }
    __syncthreads();
    kept[63 - threadIdx.x] = threadIdx.x;
    __syncthreads();
  }
}

CASE(shared_unions) {
  __shared__ union {
    int base;
    int tile[64];
  } phases;
  if (threadIdx.x == 0) {
    phases.base = n;
  }
  __syncthreads();
  const int slot = phases.base + threadIdx.x;
  __syncthreads();
  phases.tile[threadIdx.x] = threadIdx.x;
  __syncthreads();
  OWN = slot + phases.tile[63 - threadIdx.x];
}

CASE(hashed_guard) {
  const unsigned hash = threadIdx.x * 2654435761u;
  if (hash < 1u << 31) {
    OWN = 1;
  }
}

CASE(first_wait_in_a_later_warp) {
  if (threadIdx.x < 37) {
    return;
  }
  const int others = __syncthreads_count(1);
  OWN = others + __shfl_sync(~0u << 5, threadIdx.x, 31);
}

__device__ void step_in_a_helper(volatile int* own, volatile int* other) {
  *own += *other;
}

CASE(lockstep_through_a_helper) {
  __shared__ int sums[64];
  sums[threadIdx.x] = threadIdx.x;
  __syncthreads();
  if (threadIdx.x < 32) {
    for (int step = 32; step > 0; step /= 2) {
      step_in_a_helper(sums + threadIdx.x, sums + threadIdx.x + step);
    }
  }
  __syncthreads();
  OWN = sums[0];
}
