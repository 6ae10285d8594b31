// What CUDA's runtime calls remember. It compiles as C++17.
#pragma once

#include <cstddef>

namespace uncuda::kernels {

// Whoever owns the notion of a current device. Without them there is one.
struct DeviceHooks {
  int (*count)();
  int (*current)();
  // Only ever given a device that exists.
  void (*select)(int device);
};
DeviceHooks& device_hooks();

// If set, it is shown each kernel's arguments, and may have the launch left
// out.
using LaunchFilter = bool (*)(const void* arguments, std::size_t bytes);
LaunchFilter& launch_filter();

// Aligned as cudaMalloc's memory is. Null if there is not enough.
void* allocate(std::size_t bytes);
// False for what `allocate` did not return, or has been released.
bool release(void* memory);

std::size_t total_memory();
std::size_t free_memory();

[[noreturn]] void fail_assertion(
    const char* expression, const char* file, int line);

}  // namespace uncuda::kernels
