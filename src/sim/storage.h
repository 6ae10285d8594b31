// Each storage on the virtual GPU owns a host storage with the same bytes, and
// a charge on its card.
#pragma once

#include <c10/core/Storage.h>

namespace uncuda::sim {

c10::Allocator* device_allocator();

c10::Storage new_storage(std::size_t bytes, c10::DeviceIndex device);

// Puts a host storage on the device without copying it.
c10::Storage adopt_storage(c10::Storage host, c10::DeviceIndex device);

// The same bytes, as a storage that CPU kernels accept and may resize.
c10::Storage host_storage(const c10::Storage& storage);

// Catches `storage` up after `host` was resized or moved. If the new size does
// not fit, the storage stays valid at its old size.
void follow_host(const c10::Storage& storage, const c10::Storage& host);

void resize_storage(const c10::Storage& storage, std::size_t bytes);

}  // namespace uncuda::sim
