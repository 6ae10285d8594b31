#pragma once

#include <c10/core/Device.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <c10/core/impl/GPUTrace.h>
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

inline DeviceIndex device_count_ensure_non_zero() {
  TORCH_CHECK(device_count() > 0, "No CUDA GPUs are available");
  return device_count();
}

inline cudaError_t GetDeviceCount(int* count) {
  *count = device_count();
  return cudaSuccess;
}

inline cudaError_t GetDevice(DeviceIndex* index) {
  *index = current_device();
  return cudaSuccess;
}

inline cudaError_t SetDevice(DeviceIndex index, bool /*force*/ = false) {
  return cudaSetDevice(index);
}

inline void set_device(DeviceIndex index, bool /*force*/ = false) {
  virtual_devices().setDevice(virtual_device(index));
}

inline DeviceIndex ExchangeDevice(DeviceIndex index) {
  return virtual_devices().exchangeDevice(virtual_device(index)).index();
}

// torch puts these off until a device has a context. Each has one here.
inline cudaError_t MaybeSetDevice(DeviceIndex index) {
  return SetDevice(index);
}
inline DeviceIndex MaybeExchangeDevice(DeviceIndex index) {
  return ExchangeDevice(index);
}
inline void SetTargetDevice() {}

inline bool hasPrimaryContext(DeviceIndex index) {
  TORCH_CHECK(
      index >= 0 && index < device_count(),
      "hasPrimaryContext expects a valid device index, but got device_index=",
      static_cast<int>(index));
  return true;
}

inline std::optional<DeviceIndex> getDeviceIndexWithPrimaryContext() {
  return current_device();
}

inline void device_synchronize() {
  C10_CUDA_CHECK(cudaDeviceSynchronize());
}

inline void stream_synchronize(cudaStream_t stream) {
  C10_CUDA_CHECK(cudaStreamSynchronize(stream));
}

inline void memcpy_and_sync(
    void* to, const void* from, std::int64_t bytes, cudaMemcpyKind kind,
    cudaStream_t stream) {
  C10_CUDA_CHECK(cudaMemcpyAsync(to, from, bytes, kind, stream));
  stream_synchronize(stream);
}

}  // namespace virtual_gpu
}  // namespace c10::cuda
