#pragma once

#include <ATen/cuda/blas_handles.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAFunctions.h>

#include <vector>

namespace at::cuda {
inline namespace virtual_context {

inline std::int64_t getNumGPUs() {
  return c10::cuda::device_count();
}

inline bool is_available() {
  return getNumGPUs() > 0;
}

// As in torch, they are read once.
inline cudaDeviceProp* getDeviceProperties(c10::DeviceIndex device) {
  static std::vector<cudaDeviceProp> cards = [] {
    std::vector<cudaDeviceProp> all;
    for (int each = 0; each < getNumGPUs(); ++each) {
      C10_CUDA_CHECK(cudaGetDeviceProperties(&all.emplace_back(), each));
    }
    return all;
  }();
  const std::size_t index = device < 0 ? c10::cuda::current_device() : device;
  TORCH_CHECK(index < cards.size(), "CUDA error: invalid device ordinal");
  return &cards[index];
}

inline cudaDeviceProp* getCurrentDeviceProperties() {
  return getDeviceProperties(c10::cuda::current_device());
}

inline int warp_size() {
  return warpSize;
}

inline bool canDeviceAccessPeer(
    c10::DeviceIndex device, c10::DeviceIndex peer) {
  int can = 0;
  C10_CUDA_CHECK(cudaDeviceCanAccessPeer(
      &can, c10::cuda::virtual_device(device).index(), peer));
  return can != 0;
}

inline c10::Allocator* getCUDADeviceAllocator() {
  return c10::cuda::CUDACachingAllocator::get();
}

}  // namespace virtual_context
}  // namespace at::cuda
