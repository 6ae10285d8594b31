// What CUDA's runtime calls remember. It compiles as C++17.
#pragma once

#include <cstddef>

namespace uncuda::kernels {

// Whoever owns the notion of a current device, which is torch or the runtime.
struct DeviceHooks {
  int (*count)();
  int (*current)();
  // Only ever given a device that exists.
  void (*select)(int device);
};
DeviceHooks& device_hooks();

// Set under torch, whose allocator has the same cards to draw on.
struct CardHooks {
  // A negative change gives memory back. False if it does not fit.
  bool (*charge)(int device, const void* memory, std::ptrdiff_t change);
  std::size_t (*free_bytes)(int device);
};
CardHooks& card_hooks();

// If set, it is shown each kernel's arguments, and may have the launch left
// out.
using LaunchFilter = bool (*)(const void* arguments, std::size_t bytes);
LaunchFilter& launch_filter();

// Aligned and padded as cudaMalloc's memory is. Null if there is not enough.
void* allocate(std::size_t bytes);
// False for what `allocate` did not return, or has been released.
bool release(void* memory);

std::size_t total_memory();
std::size_t free_memory();

// The cudaError_t of a kernel that has failed, on any thread, or else 0.
int pending_fault();
// That, or else `last_error`. It clears both.
int take_error();
// A new line that says where the latest fault was, if it had this code. Valid
// until the thread's next call.
const char* error_details(int code);

bool is_in_kernel();

// A handle for `dlsym`, or null if no library that is loaded has such a file
// name and this symbol.
void* loaded_library(const char* start_of_name, const char* symbol);

// In a kernel it ends the launch as cudaErrorAssert, and elsewhere the process.
[[noreturn]] void fail_assertion(
    const char* expression, const char* file, int line, const char* function);
// What release 0.1.0 compiled calls this, which is a `fault`.
[[noreturn]] void fail_assertion(
    const char* expression, const char* file, int line);

}  // namespace uncuda::kernels
