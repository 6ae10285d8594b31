#pragma once

#include <c10/core/Allocator.h>
#include <c10/cuda/CUDAStream.h>

#include <mutex>
#include <unordered_map>

namespace c10::cuda::CUDACachingAllocator {
inline namespace virtual_gpu {

inline Allocator* get() {
  return GetAllocator(kPrivateUse1);
}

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
  DataPtr owner = get()->allocate(bytes);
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

}  // namespace virtual_gpu
}  // namespace c10::cuda::CUDACachingAllocator
