#include <ATen/core/Tensor.h>
#include <ATen/cuda/CUDAContext.h>
#include <ATen/ops/empty_like.h>
#include <torch/library.h>

__global__ void twice_kernel(const float* x, float* y) {
  y[threadIdx.x] = 2 * x[threadIdx.x];
}

at::Tensor twice(const at::Tensor& x) {
  TORCH_INTERNAL_ASSERT(x.device().type() == at::DeviceType::CUDA);
  at::Tensor y = at::empty_like(x);
  twice_kernel<<<1, x.numel(), 0, at::cuda::getCurrentCUDAStream()>>>(
      x.data_ptr<float>(), y.data_ptr<float>());
  return y;
}

TORCH_LIBRARY(twice, m) {
  m.def("of(Tensor x) -> Tensor");
}

TORCH_LIBRARY_IMPL(twice, CUDA, m) {
  m.impl("of", &twice);
}
