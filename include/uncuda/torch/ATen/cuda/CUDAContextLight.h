#pragma once

#include <c10/core/Allocator.h>
#include <c10/cuda/CUDAFunctions.h>

namespace at::cuda {
inline namespace virtual_context {

inline std::int64_t getNumGPUs() {
  return c10::cuda::device_count();
}

inline bool is_available() {
  return getNumGPUs() > 0;
}

// The virtual devices are all alike.
inline cudaDeviceProp* getDeviceProperties(c10::DeviceIndex device) {
  TORCH_CHECK(device < getNumGPUs(), "CUDA error: invalid device ordinal");
  static cudaDeviceProp properties = [] {
    cudaDeviceProp first{};
    C10_CUDA_CHECK(cudaGetDeviceProperties(&first, 0));
    return first;
  }();
  return &properties;
}

inline cudaDeviceProp* getCurrentDeviceProperties() {
  return getDeviceProperties(c10::cuda::current_device());
}

inline int warp_size() {
  return warpSize;
}

inline c10::Allocator* getCUDADeviceAllocator() {
  return c10::GetAllocator(c10::kPrivateUse1);
}

}  // namespace virtual_context
}  // namespace at::cuda
