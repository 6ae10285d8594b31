// The host memory behind virtual GPU tensors and their kernels' temporaries.
#pragma once

#include <c10/core/Allocator.h>

namespace uncuda::sim {

// While one exists, this thread's CPU allocations are made for the device.
class DeviceWork {
 public:
  explicit DeviceWork(c10::DeviceIndex device);
  ~DeviceWork();
  DeviceWork(const DeviceWork&) = delete;
  DeviceWork& operator=(const DeviceWork&) = delete;

 private:
  c10::DeviceIndex outer_;
};

// Takes the place of torch's CPU allocator, to which it passes all but
// DeviceWork.
c10::Allocator* host_allocator();
void use_host_allocator(bool on);

c10::Allocator* pinned_allocator();
bool is_pinned(const void* data);

}  // namespace uncuda::sim
