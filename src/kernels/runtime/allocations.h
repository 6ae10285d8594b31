// The memory that the runtime has handed out, or been told of. Everything here
// needs `lock_runtime`.
#pragma once

#include <uncuda/cuda/parts/memory.h>

#include <algorithm>
#include <cstdint>

namespace uncuda::kernels {

struct Usage {
  void add(std::size_t bytes) {
    current += bytes;
    most = std::max(most, current);
  }

  std::uint64_t current = 0;
  std::uint64_t most = 0;
};

enum class Origin { kDevice, kManaged, kPinned, kRegistered, kGraph };

struct Allocation {
  char* start;
  std::size_t bytes;
  Origin origin;
  int device;
  // Through `card_hooks`.
  bool is_charged = false;
  unsigned flags = 0;
  // That of its pool, if it has one.
  Usage* usage = nullptr;
};

// Aligned and padded. Null if the card or the host has not enough. Only the
// origins kDevice and kGraph count against the card.
Allocation* add_allocation(std::size_t bytes, Origin origin, int device);
// Null if part of it is known already.
Allocation* add_registration(void* start, std::size_t bytes);
// The one that the address lies in, or null.
Allocation* allocation_at(const void* address);
void remove_allocation(const Allocation& allocation);

void release_device(int device);
std::size_t free_on(int device);

}  // namespace uncuda::kernels
