// Each storage on the virtual GPU owns a host storage with the same bytes, and
// a charge on its card.
#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/Storage.h>

#include <atomic>

#include "sim/memory_observer.h"

namespace uncuda::sim {

c10::Allocator* device_allocator();

// Puts a host storage on the device without copying it.
c10::Storage adopt_storage(c10::Storage host, c10::DeviceIndex device);

// The same bytes, as a storage that CPU kernels accept and may resize.
c10::Storage host_storage(const c10::Storage& storage);
// The same, but a copy-on-write storage goes on sharing its data.
c10::Storage host_storage_for_reading(const c10::Storage& storage);

// A host storage over memory that `owner` keeps alive.
c10::Storage borrowing_storage(
    const c10::Storage& owner, void* data, std::size_t bytes, bool resizable);

// Puts the storage in the form that torch's copy-on-write needs. False if its
// memory is not its own to share that way.
bool allow_copy_on_write(const c10::Storage& storage);

// Set once some storage may be copy-on-write, or inherited through a fork.
// From then on a kernel first calls `prepare_write` for what it will write.
inline std::atomic<bool> writes_need_care{false};
void prepare_write(const c10::Storage& storage);
void watch_for_forks();

// Set at most once, by whichever thread comes first, and owned by the storage.
struct ViewSlot {
  enum State { kEmpty, kBeingSet, kSet };
  std::atomic<State> state{kEmpty};
  at::Tensor view;
};

// Null for memory that torch wrapped itself.
ViewSlot* view_slot(const c10::Storage& storage);

// 0 if nothing is charged for it.
BlockId block_of(const c10::Storage& storage);

// The same bytes as a CUDA graph has them: by their address in its pool, where
// a later tensor may come to lie. A result is first moved there. Null if the
// storage has no such place.
c10::Storage graph_memory_of(const c10::Storage& storage, bool is_result);

// Catches `storage` up after `host` was resized or moved. If the new size does
// not fit, the storage stays valid at its old size.
void follow_host(const c10::Storage& storage, const c10::Storage& host);

void resize_storage(const c10::Storage& storage, std::size_t bytes);

}  // namespace uncuda::sim
