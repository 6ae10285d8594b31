// Each storage on the virtual GPU owns a host storage with the same bytes, and
// a charge on its card.
#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/Storage.h>

#include <atomic>

namespace uncuda::sim {

c10::Allocator* device_allocator();

// Puts a host storage on the device without copying it.
c10::Storage adopt_storage(c10::Storage host, c10::DeviceIndex device);

// The same bytes, as a storage that CPU kernels accept and may resize.
c10::Storage host_storage(const c10::Storage& storage);

// Set at most once, by whichever thread comes first, and owned by the storage.
struct ViewSlot {
  enum State { kEmpty, kBeingSet, kSet };
  std::atomic<State> state{kEmpty};
  at::Tensor view;
};

// Null for memory that torch wrapped itself.
ViewSlot* view_slot(const c10::Storage& storage);

// Catches `storage` up after `host` was resized or moved. If the new size does
// not fit, the storage stays valid at its old size.
void follow_host(const c10::Storage& storage, const c10::Storage& host);

void resize_storage(const c10::Storage& storage, std::size_t bytes);

}  // namespace uncuda::sim
