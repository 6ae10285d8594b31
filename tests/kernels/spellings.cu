// Unusual ways to write kernels and launches, and to reach a function that
// waits. The cases are as in case.cuh.
#include "case.cuh"

#define HOST_CASE(name)             \
  static void run_##name(int* out); \
  extern "C" int name(int* out) {   \
    run_##name(out);                \
    return cudaDeviceSynchronize(); \
  }                                 \
  static void run_##name(int* out)

__global__ void add(int* out, int value) {
  OWN += value;
}

template <typename T, bool kTwice>
__global__ void add_as(int* out, T value) {
  OWN += kTwice ? 2 * value : value;
}

HOST_CASE(spaced_brackets) {
  add << <2, 128 >> 1 >> > (out, 1);
  add<< < 2, 64 >>>(out, 1 << 1);
  add_as<int, false> << <2, 64>> >(out, 4);
}

struct Table {
  void (*kernels[1])(int*, int);
};

HOST_CASE(kernels_given_by_expressions) {
  constexpr int kOne = 1;
  const Table table{{add}};
  if (out != nullptr) (*table.kernels[0])<<<2, 64>>>(out, 1);
  if (out == nullptr) return; else ::add<<<2, 64>>>(out, 2);
  (&table)->kernels[0]<<<2, 64>>>(out, 4);
  add_as<int, kOne < 2><<<2, 64>>>(out, 4);
  kOne < 2 ? add_as<int, false><<<2, 64>>>(out, 16) : add<<<2, 64>>>(out, 99);
  return add<<<2, 64>>>(out, 32);
}

static int blocks_after_a_launch(int* out, int& value) {
  add<<<2, 64>>>(out, 1);
  value = 10;
  return 2;
}

HOST_CASE(launches_within_a_launch) {
  int value = 0, other = 0;
  add<<<blocks_after_a_launch(out, value), 64>>>(out, value);
  add<<<2, 64>>>(out, blocks_after_a_launch(out, other));
}

static int launch_and_return_nothing(int* out) {
  add<<<2, 64>>>(out, 1);
}

HOST_CASE(launcher_without_return) {
  launch_and_return_nothing(out);
  add<<<2, 64>>>(out, 2);
}

__global__ void hide_names(int* out, int dim3, int uint3, int gridDim) {
  OWN = dim3 + uint3 + gridDim;
}

HOST_CASE(parameters_that_hide_names) {
  hide_names<<<2, 64>>>(out, 10, 20, 40);
}

struct Buffer {
  enum class Backend { CPU, CUDA } backend;
  inline bool is_cuda() const {
    return backend == Backend::CUDA;
  }
};

HOST_CASE(own_names_that_torch_has_too) {
  add<<<2, 64>>>(out, Buffer{Buffer::Backend::CUDA}.is_cuda());
}

CASE(indices_in_local_functions) {
  struct Local {
    __device__ static int index() {
      return threadIdx.x;
    }
  };
  const auto index = [] { return threadIdx.x; };
  OWN = Local::index() + index() + ::threadIdx.x;
}

namespace settings {
__device__ int scale;
}
__device__ int braced{0};

CASE(variables_of_the_file) {
  settings::scale = 5;
  braced = 6;
  OWN = settings::scale * braced;
}

__device__ int warp_total(int value) {
  for (int step = 16; step > 0; step /= 2) {
    value += __shfl_xor_sync(~0u, value, step);
  }
  return value;
}

struct WarpTotal {
  __device__ int operator()(int value) const {
    return warp_total(value);
  }
};

template <typename Reduce>
__global__ void reduce_with(int* out, Reduce reduce) {
  OWN = reduce(threadIdx.x);
}

HOST_CASE(shuffle_in_a_functor) {
  reduce_with<<<2, 64>>>(out, WarpTotal{});
}

HOST_CASE(shuffle_in_a_lambda) {
  reduce_with<<<2, 64>>>(out, [] __device__(int it) { return warp_total(it); });
}

__device__ int (*chosen_reduction)(int) = warp_total;

CASE(shuffle_by_a_function_pointer) {
  OWN = chosen_reduction(threadIdx.x);
}
