// Kernels that a translator without types could misjudge. Each is launched with
// 64 threads and `in[i] == i`.
struct Reference {
  __device__ explicit Reference(const int& value) : value(value) {}
  const int& value;
};

namespace settings {
__device__ int scale;
}
__device__ int braced{0};

__device__ int next_t(int* counter) {
  return atomicAdd(counter, 1);
}

#define BITS(x) (*(int*)&(x))

__global__ void kept_reference(int* out, const int* in) {
  int value = in[threadIdx.x];
  Reference kept(value);
  __syncthreads();
  out[threadIdx.x] = kept.value;
}

__global__ void written_through_macro(int* out, const int* in) {
  int value = 0;
  BITS(value) = in[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = value;
}

__global__ void shared_in_loop(int* out, const int* in) {
  for (int turn = 0; turn < 2; ++turn) {
    __shared__ int kept[64];
    if (turn > 0)
      out[threadIdx.x] = kept[63 - threadIdx.x];
    __syncthreads();
    kept[63 - threadIdx.x] = in[threadIdx.x];
    __syncthreads();
  }
}

__global__ void function_named_like_type(int* out, const int* in) {
  int slot = next_t(out + 64);
  out[slot] = in[slot];
}

__global__ void hashed_guard(int* out, const int* in) {
  unsigned hash = threadIdx.x * 2654435761u;
  if (hash < 1u << 31)
    out[threadIdx.x] = 1;
}

__global__ void globals(int* out, const int* in) {
  settings::scale = in[5];
  braced = in[6];
  int scale = settings::scale;
  int other = braced;
  out[threadIdx.x] = scale * other;
}

#define LAUNCHER(name)                                  \
  extern "C" void run_##name(int* out, const int* in) { \
    name<<<1, 64>>>(out, in);                           \
  }

LAUNCHER(kept_reference)
LAUNCHER(written_through_macro)
LAUNCHER(shared_in_loop)
LAUNCHER(function_named_like_type)
LAUNCHER(hashed_guard)
LAUNCHER(globals)
