// CCCL 3's own is built on the driver API. This has what CUB and Thrust need.
#pragma once

#include <cuda/__fwd/get_stream.h>
#include <cuda/std/__exception/cuda_error.h>
#include <cuda_runtime_api.h>

#include <cuda/std/detail/__config>

_CCCL_BEGIN_NAMESPACE_CUDA

class stream_ref {
 public:
  using value_type = cudaStream_t;

  stream_ref() = default;
  constexpr stream_ref(cudaStream_t stream) noexcept : stream_(stream) {}

  constexpr cudaStream_t get() const noexcept {
    return stream_;
  }
  constexpr stream_ref query(const get_stream_t&) const noexcept {
    return *this;
  }
  void sync() const {
    if (const cudaError_t error = cudaStreamSynchronize(stream_)) {
      throw cuda_error(error, "cudaStreamSynchronize");
    }
  }

  friend constexpr bool operator==(stream_ref a, stream_ref b) noexcept {
    return a.stream_ == b.stream_;
  }
  friend constexpr bool operator!=(stream_ref a, stream_ref b) noexcept {
    return a.stream_ != b.stream_;
  }

 private:
  cudaStream_t stream_ = nullptr;
};

_CCCL_END_NAMESPACE_CUDA
