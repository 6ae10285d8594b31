#include "probe/cublas/device.h"

#include "probe/platform/vendors.h"

namespace uncuda::probe::cublas {
namespace {

Library start_driver() {
  std::vector<LoadAttempt> attempts;
  const auto driver =
      Library::open(platform::library_files("cuda_driver"), attempts);
  if (!driver) {
    if (attempts.front().is_broken) {
      throw std::runtime_error(attempts.front().error);
    }
    throw NoDevice("there is no NVIDIA driver");
  }
  const int status = bind(*driver, abi::cuInit)(0);
  if (status == abi::kNoDevice || status == abi::kStubDriver) {
    throw NoDevice("there is no NVIDIA device");
  }
  check_status(abi::cuInit.name, status);
  return *driver;
}

abi::Address address_of(const void* memory) {
  return reinterpret_cast<abi::Address>(memory);
}

}  // namespace

Device::Device() : driver_(start_driver()) {
  call(driver_, abi::cuCtxGetCurrent, &context_);
  if (context_ != nullptr) {
    call(driver_, abi::cuCtxGetDevice, &device_);
    return;
  }
  release_ = &bind(driver_, abi::cuDevicePrimaryCtxRelease_v2);
  call(driver_, abi::cuDeviceGet, &device_, 0);
  call(driver_, abi::cuDevicePrimaryCtxRetain, &context_, device_);
}

Device::~Device() {
  if (release_ != nullptr) {
    release_(device_);
  }
}

Device::Use::Use(const Device& device)
    : pop_(&bind(device.driver_, abi::cuCtxPopCurrent_v2)) {
  call(device.driver_, abi::cuCtxPushCurrent_v2, device.context_);
}

Device::Use::~Use() {
  abi::Handle popped = nullptr;
  pop_(&popped);
}

int Device::capability() const {
  int major = 0;
  int minor = 0;
  call(
      driver_, abi::cuDeviceGetAttribute, &major, abi::kCapabilityMajor,
      device_);
  call(
      driver_, abi::cuDeviceGetAttribute, &minor, abi::kCapabilityMinor,
      device_);
  return major * 10 + minor;
}

Device::Memory Device::allocate(std::size_t bytes) const {
  if (bytes == 0) {
    return nullptr;
  }
  auto* release = &bind(driver_, abi::cuMemFree_v2);
  abi::Address address = 0;
  call(driver_, abi::cuMemAlloc_v2, &address, bytes);
  return {reinterpret_cast<void*>(address), [release](const void* memory) {
            release(address_of(memory));
          }};
}

void Device::upload(
    const Memory& memory, std::span<const std::byte> bytes) const {
  call(
      driver_, abi::cuMemcpyHtoD_v2, address_of(memory.get()), bytes.data(),
      bytes.size());
}

void Device::download(const Memory& memory, std::span<std::byte> bytes) const {
  call(
      driver_, abi::cuMemcpyDtoH_v2, bytes.data(), address_of(memory.get()),
      bytes.size());
}

void Device::synchronize() const {
  call(driver_, abi::cuCtxSynchronize);
}

}  // namespace uncuda::probe::cublas
