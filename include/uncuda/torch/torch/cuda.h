#pragma once

#include <ATen/Context.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

// Every extension includes this, so it leaves CUDA's own names undeclared.
namespace torch::cuda {
inline namespace virtual_frontend {

inline c10::DeviceIndex device_count() {
  return c10::impl::hasDeviceGuardImpl(c10::kPrivateUse1)
             ? c10::impl::getDeviceGuardImpl(c10::kPrivateUse1)->deviceCount()
             : c10::DeviceIndex{0};
}

inline bool is_available() {
  return device_count() > 0;
}

inline bool cudnn_is_available() {
  return false;
}

inline void synchronize(std::int64_t device = -1) {
  TORCH_CHECK(device < device_count(), "Device index out of range: ", device);
}

inline void manual_seed(std::uint64_t seed, c10::DeviceIndex device = -1) {
  at::Generator generator =
      at::globalContext().defaultGenerator({c10::kPrivateUse1, device});
  const std::lock_guard lock(generator.mutex());
  generator.set_current_seed(seed);
}

inline void manual_seed_all(std::uint64_t seed) {
  for (c10::DeviceIndex device = 0; device < device_count(); ++device) {
    manual_seed(seed, device);
  }
}

}  // namespace virtual_frontend
}  // namespace torch::cuda
