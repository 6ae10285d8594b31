#include <ATen/AccumulateType.h>
#include <ATen/autocast_mode.h>
#include <ATen/cuda/CUDAContext.h>
#include <ATen/cuda/CUDAEvent.h>
#include <ATen/cuda/Exceptions.h>
#include <ATen/cuda/detail/KernelUtils.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAMathCompat.h>

#include <ATen/cuda/Atomic.cuh>
#include <ATen/cuda/DeviceUtils.cuh>
#include <ATen/cuda/detail/IndexUtils.cuh>
#include <ATen/native/cuda/KernelUtils.cuh>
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
  at::cuda::CUDAEvent event;
  event.record();
  event.synchronize();
  c10::cuda::CUDACachingAllocator::raw_delete(
      c10::cuda::CUDACachingAllocator::raw_alloc(8));
  TORCH_CHECK(at::cuda::getCurrentDeviceProperties()->warpSize == 32);
  return at::cuda::getCurrentCUDAStream().id();
}
