// The card that `uncuda run` has described, or else the default one.
#pragma once

#include <uncuda/cuda/parts/devices.h>

namespace uncuda::kernels {

int described_devices();
std::size_t card_bytes();
// No card gets less than the default one, so that a smaller card stops nothing.
std::size_t most_shared_bytes();

}  // namespace uncuda::kernels
