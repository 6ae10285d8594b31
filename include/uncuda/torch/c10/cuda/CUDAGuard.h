#pragma once

#include <c10/core/DeviceGuard.h>
#include <c10/core/StreamGuard.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAStream.h>

namespace c10::cuda {
inline namespace virtual_gpu {

inline Device checked_device(Device device) {
  TORCH_CHECK(
      device.is_privateuseone(), "Expected a cuda device, but got: ", device);
  return device;
}

struct CUDAGuard : DeviceGuard {
  explicit CUDAGuard(Device device) : DeviceGuard(checked_device(device)) {}
  explicit CUDAGuard(DeviceIndex index) : DeviceGuard(virtual_device(index)) {}

  void set_device(Device device) {
    reset_device(checked_device(device));
  }
};

struct OptionalCUDAGuard : OptionalDeviceGuard {
  OptionalCUDAGuard() = default;
  explicit OptionalCUDAGuard(std::optional<Device> device) {
    if (device) {
      set_device(*device);
    }
  }
  explicit OptionalCUDAGuard(std::optional<DeviceIndex> index) {
    if (index) {
      set_index(*index);
    }
  }

  void set_device(Device device) {
    reset_device(checked_device(device));
  }
  void set_index(DeviceIndex index) {
    reset_device(virtual_device(index));
  }
};

struct CUDAStreamGuard : StreamGuard {
  using StreamGuard::StreamGuard;

  CUDAStream original_stream() const {
    return CUDAStream(StreamGuard::original_stream());
  }
  CUDAStream current_stream() const {
    return CUDAStream(StreamGuard::current_stream());
  }
};

using OptionalCUDAStreamGuard = OptionalStreamGuard;

}  // namespace virtual_gpu
}  // namespace c10::cuda
