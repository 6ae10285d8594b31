// Refuses what CUDA refuses, in its words.
#pragma once

#include "sim/checking.h"

namespace uncuda::sim {

// With no error left over.
Checker& fresh_strict_checker();

// 1 warns of each wait for the device, and 2 refuses it.
void set_sync_debug_mode(std::int64_t mode);

}  // namespace uncuda::sim
