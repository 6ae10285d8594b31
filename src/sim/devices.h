// The virtual devices, and which device and stream each thread has selected.
#pragma once

#include <c10/core/Device.h>
#include <c10/core/Stream.h>

#include <atomic>

namespace uncuda::sim {

inline constexpr c10::DeviceType kSim = c10::DeviceType::PrivateUse1;
inline constexpr c10::DeviceIndex kMaxDevices = 64;

// Tensors made earlier stay usable when the devices are switched off.
void set_devices(c10::DeviceIndex count, bool switched_on);
c10::DeviceIndex device_count();
bool is_switched_on();

c10::DeviceIndex current_device();
c10::StreamId current_stream(c10::DeviceIndex device);

// The current device for -1. Raises CUDA's error for a device that is absent.
c10::DeviceIndex resolve_index(c10::DeviceIndex index);

// Set once an extension with kernels of its own has been loaded. It gives the
// text of the error that it takes, or null.
inline std::atomic<const char* (*)()> take_launch_error{nullptr};
[[noreturn]] void raise_launch_error(const char* error);

// On a GPU, torch's next kernel reports an error that nobody has checked for.
// The unboxed short cut leaves this out, but every copy to the host calls it.
inline void check_launches() {
  const auto take = take_launch_error.load(std::memory_order_relaxed);
  if (const char* error = take != nullptr ? take() : nullptr) [[unlikely]] {
    raise_launch_error(error);
  }
}

void register_device_guard();

}  // namespace uncuda::sim
