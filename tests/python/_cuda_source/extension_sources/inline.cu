#include <ATen/AccumulateType.h>
#include <ATen/autocast_mode.h>
#include <ATen/cuda/CUDABlas.h>
#include <ATen/cuda/CUDAContext.h>
#include <ATen/cuda/CUDAEvent.h>
#include <ATen/cuda/CUDAGeneratorImpl.h>
#include <ATen/cuda/Exceptions.h>
#include <ATen/cuda/cub.h>
#include <ATen/cuda/detail/KernelUtils.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAMathCompat.h>
#include <curand_kernel.h>
#include <torch/csrc/stable/accelerator.h>
#include <torch/csrc/stable/tensor.h>

#include <ATen/cuda/Atomic.cuh>
#include <ATen/cuda/CUDAGraphsUtils.cuh>
#include <ATen/cuda/DeviceUtils.cuh>
#include <ATen/cuda/detail/IndexUtils.cuh>
#include <ATen/native/cuda/KernelUtils.cuh>
#include <ATen/native/cuda/Loops.cuh>
#include <THC/THCAtomics.cuh>

template <typename T, int N>
using Accessor = torch::PackedTensorAccessor32<T, N, torch::RestrictPtrTraits>;

template <typename T>
__global__ void row_sums_kernel(const Accessor<T, 2> x, Accessor<T, 1> sums) {
  at::acc_type<T, true> sum = 0;
  for (int column = threadIdx.x; column < x.size(1); column += blockDim.x) {
    sum += c10::cuda::compat::abs(static_cast<float>(x[blockIdx.x][column]));
  }
  for (int step = 16; step > 0; step /= 2) {
    sum += WARP_SHFL_DOWN(sum, step);
  }
  if (threadIdx.x % 32 == 0) {
    gpuAtomicAdd(&sums[blockIdx.x], static_cast<T>(sum));
  }
}

torch::Tensor row_sums(torch::Tensor x) {
  const at::cuda::OptionalCUDAGuard guard(device_of(x));
  int device = -1;
  AT_CUDA_CHECK(cudaGetDevice(&device));
  TORCH_CHECK(device == x.get_device());
  auto sums = torch::zeros({x.size(0)}, x.options().device(torch::kCUDA));
  AT_DISPATCH_FLOATING_TYPES_AND2(
      at::kHalf, at::kBFloat16, x.scalar_type(), "row_sums", [&] {
        row_sums_kernel<<<x.size(0), 64, 0, at::cuda::getCurrentCUDAStream()>>>(
            x.packed_accessor32<scalar_t, 2, torch::RestrictPtrTraits>(),
            sums.packed_accessor32<scalar_t, 1, torch::RestrictPtrTraits>());
        C10_CUDA_KERNEL_LAUNCH_CHECK();
      });
  return sums;
}

__global__ void count_kernel(float* x, int n) {
  CUDA_KERNEL_ASSERT(n < 100);
  CUDA_KERNEL_LOOP(i, n) {
    x[i] = i;
  }
}

void count_unchecked(torch::Tensor x, int threads) {
  count_kernel<<<1, threads>>>(x.data_ptr<float>(), x.numel());
}

void count_nowhere() {
  count_kernel<<<1, 1>>>(nullptr, 1);
  C10_CUDA_KERNEL_LAUNCH_CHECK();
}

TORCH_LIBRARY(inline, m) {
  m.def("in_float(Tensor x) -> Tensor");
}

TORCH_LIBRARY_IMPL(inline, CUDA, m) {
  m.impl("in_float", [](const at::Tensor& x) { return x.clone(); });
}

TORCH_LIBRARY_IMPL(inline, Autocast, m) {
  m.impl("in_float", [](const at::Tensor& x) {
    TORCH_CHECK(x.is_cuda() && at::autocast::is_enabled());
    return at::autocast::cached_cast(at::kFloat, x);
  });
}

std::vector<int64_t> card(int device) {
  const cudaDeviceProp* it = at::cuda::getDeviceProperties(device);
  return {
      static_cast<int64_t>(it->totalGlobalMem), it->multiProcessorCount,
      it->memoryClockRate, it->pciBusID};
}

int64_t stream_id() {
  const at::cuda::CUDAStream stream = at::cuda::getCurrentCUDAStream();
  at::cuda::CUDAEvent event;
  {
    const at::cuda::CUDAStreamGuard guard(at::cuda::getStreamFromPool(true, 1));
    TORCH_CHECK(c10::cuda::current_device() == 1);
    TORCH_CHECK(guard.current_stream() == at::cuda::getCurrentCUDAStream());
    event.record();
  }
  event.block(stream);
  AT_CUDA_CHECK(cudaEventSynchronize(event));
  TORCH_CHECK(event.device()->is_cuda() && event.device_index() == 1);
  TORCH_CHECK(at::cuda::getCurrentDeviceProperties()->warpSize == 32);
  void* handle = nullptr;
  TORCH_ERROR_CODE_CHECK(aoti_torch_get_current_cuda_stream(0, &handle));
  TORCH_CHECK(handle == stream.stream());
  TORCH_CHECK(handle == torch::stable::accelerator::getCurrentStream(0).nativeHandle());
  return at::cuda::getCurrentCUDAStream().id();
}

bool is_cuda_in_stable_abi(torch::Tensor x) {
  const torch::stable::Tensor stable(
      reinterpret_cast<AtenTensorHandle>(new at::Tensor(x)));
  TORCH_CHECK(stable.is_cuda() == stable.device().is_cuda());
  return stable.is_cuda();
}

__global__ void draw_kernel(float* x, at::PhiloxCudaState philox) {
  const auto [seed, offset] = at::cuda::philox::unpack(philox);
  curandStatePhilox4_32_10_t state;
  curand_init(seed, threadIdx.x, offset, &state);
  x[threadIdx.x] = curand_uniform(&state);
}

torch::Tensor draw(std::optional<at::Generator> given) {
  auto* generator = at::get_generator_or_default<at::CUDAGeneratorImpl>(
      given, at::cuda::detail::getDefaultCUDAGenerator());
  auto x = torch::empty({8}, torch::kCUDA);
  const std::lock_guard<std::mutex> lock(generator->mutex_);
  draw_kernel<<<1, 8>>>(x.data_ptr<float>(), generator->philox_cuda_state(5));
  return x;
}

torch::Tensor hypotenuse(torch::Tensor a, torch::Tensor b) {
  at::Tensor result;
  auto iterator = at::TensorIterator::binary_op(result, a, b);
  at::native::gpu_kernel(
      iterator, [] GPU_LAMBDA(float a, float b) { return sqrtf(a * a + b * b); });
  return iterator.output();
}

torch::Tensor descending_order(torch::Tensor keys) {
  auto places = torch::arange(keys.numel(), keys.options().dtype(at::kLong));
  auto sorted = torch::empty_like(keys), order = torch::empty_like(places);
  at::cuda::cub::radix_sort_pairs(
      keys.data_ptr<float>(), sorted.data_ptr<float>(), places.data_ptr<int64_t>(),
      order.data_ptr<int64_t>(), keys.numel(), true);
  return order;
}

// By rows. The first column is then computed again, as a product with a vector.
torch::Tensor product(torch::Tensor a, torch::Tensor b) {
  const int64_t m = a.size(0), k = a.size(1), n = b.size(1);
  auto c = torch::empty({m, n}, a.options());
  AT_DISPATCH_FLOATING_TYPES_AND(at::kBFloat16, a.scalar_type(), "product", [&] {
    const scalar_t *left = a.data_ptr<scalar_t>(), *right = b.data_ptr<scalar_t>();
    scalar_t* out = c.data_ptr<scalar_t>();
    at::cuda::blas::gemm<scalar_t>('n', 'n', n, m, k, 1, right, n, left, k, 0, out, n);
    at::cuda::blas::gemv<scalar_t>('t', k, m, 2, left, k, right, n, -1, out, n);
  });
  return c;
}

float length_of(torch::Tensor x) {
  float result = -1;
  TORCH_CUDABLAS_CHECK(cublasSnrm2(
      at::cuda::getCurrentCUDABlasHandle(), x.numel(), x.data_ptr<float>(), 1, &result));
  return result;
}

// Gives the error, the address, and what cudaMemGetInfo then says is free.
std::vector<int64_t> take(int64_t bytes, bool from_torch) {
  void* memory = nullptr;
  if (from_torch) {
    memory = c10::cuda::CUDACachingAllocator::get()->raw_allocate(bytes);
  } else {
    cudaMalloc(&memory, bytes);
  }
  size_t free = 0, total = 0;
  const cudaError_t error = cudaGetLastError();
  C10_CUDA_CHECK(cudaMemGetInfo(&free, &total));
  return {error, reinterpret_cast<int64_t>(memory), static_cast<int64_t>(free)};
}

void give_back(int64_t address, bool to_torch) {
  void* memory = reinterpret_cast<void*>(address);
  if (to_torch) {
    c10::cuda::CUDACachingAllocator::raw_delete(memory);
    c10::cuda::CUDACachingAllocator::emptyCache();
  } else {
    C10_CUDA_CHECK(cudaFree(memory));
  }
}
