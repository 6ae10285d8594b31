#pragma once

#include <c10/core/CachingDeviceAllocator.h>
#include <c10/cuda/CUDAGraphsC10Utils.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/version.h>

#include <mutex>
#include <unordered_map>

namespace c10::cuda::CUDACachingAllocator {
inline namespace virtual_gpu {

struct RawAllocations {
  // Never destroyed, since the device may go first.
  static RawAllocations& all() {
    static auto* const allocations = new RawAllocations;
    return *allocations;
  }

  std::mutex mutex;
  std::unordered_map<void*, DataPtr> owners;
};

inline void* raw_alloc(std::size_t bytes) {
  DataPtr owner = GetAllocator(kPrivateUse1)->allocate(bytes);
  void* data = owner.get();
  const std::lock_guard lock(RawAllocations::all().mutex);
  RawAllocations::all().owners[data] = std::move(owner);
  return data;
}

inline void* raw_alloc_with_stream(std::size_t bytes, cudaStream_t /*stream*/) {
  return raw_alloc(bytes);
}

inline void raw_delete(void* data) {
  const std::lock_guard lock(RawAllocations::all().mutex);
  TORCH_CHECK(
      RawAllocations::all().owners.erase(data) != 0 || data == nullptr,
      "invalid device pointer: ", data);
}

// No work is ever outstanding on a stream.
inline void recordStream(const DataPtr& /*data*/, CUDAStream /*stream*/) {}

// Unlike the virtual GPU's own, it supports `raw_allocate`.
struct CUDAAllocator final : Allocator {
  DataPtr allocate(std::size_t bytes) override {
    void* data = raw_alloc(bytes);
    return {data, data, raw_deleter(), virtual_device(-1)};
  }
  DeleterFnPtr raw_deleter() const override {
    return virtual_gpu::raw_delete;
  }
  void copy_data(void* to, const void* from, std::size_t size) const override {
    default_copy_data(to, from, size);
  }

  static constexpr auto raw_alloc = virtual_gpu::raw_alloc;
  static constexpr auto raw_alloc_with_stream =
      virtual_gpu::raw_alloc_with_stream;
  static constexpr auto raw_delete = virtual_gpu::raw_delete;
  static constexpr auto recordStream = virtual_gpu::recordStream;
};

inline CUDAAllocator* get() {
  static auto* const allocator = new CUDAAllocator;
  return allocator;
}

#if TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 9
using CachingDeviceAllocator::DeviceStats;

inline void emptyCache(MempoolId_t pool = {0, 0}) {
  getDeviceAllocator(kPrivateUse1)->emptyCache(pool);
}

inline DeviceStats getDeviceStats(DeviceIndex device) {
  return getDeviceAllocator(kPrivateUse1)->getDeviceStats(device);
}

inline void resetAccumulatedStats(DeviceIndex device) {
  getDeviceAllocator(kPrivateUse1)->resetAccumulatedStats(device);
}

inline void resetPeakStats(DeviceIndex device) {
  getDeviceAllocator(kPrivateUse1)->resetPeakStats(device);
}
#endif

}  // namespace virtual_gpu
}  // namespace c10::cuda::CUDACachingAllocator

#if TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 9
namespace c10::cuda {
using c10::CaptureId_t;
using c10::MempoolId_t;
}  // namespace c10::cuda
#endif
