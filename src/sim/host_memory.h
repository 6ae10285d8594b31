// The host memory behind virtual GPU tensors and their kernels' temporaries.
#pragma once

#include <c10/core/Allocator.h>

namespace uncuda::sim {

// While one exists, this thread's CPU allocations are made for the device.
class DeviceWork {
 public:
  struct Purpose {
    c10::DeviceIndex device = -1;
    // The CPU kernel may need far more memory than the card's would.
    bool has_large_scratch = false;
  };

  explicit DeviceWork(Purpose inner);
  ~DeviceWork();
  DeviceWork(const DeviceWork&) = delete;
  DeviceWork& operator=(const DeviceWork&) = delete;

 private:
  Purpose outer_;
};

// While one exists, this thread's larger CPU allocations throw.
class AllocationLimit {
 public:
  explicit AllocationLimit(std::size_t bytes);
  ~AllocationLimit();
  AllocationLimit(const AllocationLimit&) = delete;
  AllocationLimit& operator=(const AllocationLimit&) = delete;

  // Of this thread's latest. A kernel may have turned the exception into
  // another.
  static bool was_exceeded();
};

// Takes the place of torch's CPU allocator, to which it passes all but
// DeviceWork and what a run without computing allocates. It stays installed,
// because its blocks may outlive any activation.
c10::Allocator* host_allocator();
void install_host_allocator();
void release_host_cache();

}  // namespace uncuda::sim
