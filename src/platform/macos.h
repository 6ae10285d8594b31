// What several parts ask of macOS.
#pragma once

#include <mach/mach.h>
#include <unistd.h>

#include <optional>
#include <thread>

namespace uncuda::platform {

// Inactive pages count, since they are given up when memory is needed.
inline std::optional<std::size_t> available_memory() {
  static const host_t host = mach_host_self();
  vm_statistics64_data_t pages{};
  mach_msg_type_number_t count = HOST_VM_INFO64_COUNT;
  const auto info = reinterpret_cast<host_info64_t>(&pages);
  if (host_statistics64(host, HOST_VM_INFO64, info, &count) != KERN_SUCCESS) {
    return std::nullopt;
  }
  return (std::size_t{pages.free_count} + pages.inactive_count) *
         vm_kernel_page_size;
}

// Acts on a thread of its own. An orphan gets a new parent.
void when_orphaned(int parent, auto action) {
  std::thread([=] {
    while (getppid() == parent) {
      std::this_thread::sleep_for(std::chrono::milliseconds(200));
    }
    action();
  }).detach();
}

}  // namespace uncuda::platform
