// The card that `uncuda run` has described, or else the default one.
#pragma once

#include <uncuda/cuda/parts/devices.h>

namespace uncuda::kernels {

int described_devices();
std::size_t card_bytes();
// Unless it is strict, no card gets less than the default one.
std::size_t most_shared_bytes();

}  // namespace uncuda::kernels
