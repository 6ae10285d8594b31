// Real memory behind some of the allocator model's segments, for the programs
// that can tell where a block lies. Call none of it with the cards locked.
#pragma once

#include <c10/core/Device.h>

#include <cstdint>
#include <memory>

#include "sim/allocator_model.h"

namespace uncuda::sim {

// Where the segment's first byte really is, for as long as the result lives.
// The pool's own allocator provides the memory, if it has one. Null if there is
// none to be had.
std::shared_ptr<char> memory_of(
    c10::DeviceIndex device, const AllocatorModel::Extent& segment);

// Call it once the model has released the segment that began there.
void drop_segment(c10::DeviceIndex device, std::uint64_t address);

// The model's address as it is, unless its segment has memory.
std::uint64_t real_address(c10::DeviceIndex device, std::uint64_t address);

// What a pool's allocator then takes from the card, the model has counted.
inline thread_local bool is_in_pool_allocator = false;

}  // namespace uncuda::sim
