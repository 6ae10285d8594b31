#pragma once

#include <c10/core/Device.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <c10/cuda/CUDAException.h>

// The inner namespace keeps these apart from those of a CUDA build of torch.
namespace c10::cuda {
inline namespace virtual_gpu {

inline const c10::impl::DeviceGuardImplInterface& virtual_devices() {
  return *c10::impl::getDeviceGuardImpl(kPrivateUse1);
}

inline DeviceIndex device_count() noexcept {
  return c10::impl::hasDeviceGuardImpl(kPrivateUse1)
             ? virtual_devices().deviceCount()
             : DeviceIndex{0};
}

inline DeviceIndex current_device() {
  return virtual_devices().getDevice().index();
}

// A negative index means the current device.
inline Device virtual_device(DeviceIndex index) {
  return {kPrivateUse1, index < 0 ? current_device() : index};
}

inline void set_device(DeviceIndex index) {
  virtual_devices().setDevice(virtual_device(index));
}

inline void device_synchronize() {
  C10_CUDA_CHECK(cudaDeviceSynchronize());
}

inline cudaError_t GetDevice(DeviceIndex* index) {
  *index = current_device();
  return cudaSuccess;
}

inline cudaError_t SetDevice(DeviceIndex index) {
  if (index < 0 || index >= device_count()) {
    return cudaErrorInvalidDevice;
  }
  set_device(index);
  return cudaSuccess;
}

}  // namespace virtual_gpu
}  // namespace c10::cuda
