// Runs a grid whose blocks may wait for each other. They start in order, and
// each keeps a thread of the host until it ends, since its shared memory is
// that thread's. A block that waits is replaced by a further thread.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "kernels/engine/faults.h"

namespace uncuda::kernels {

using RunOneBlock = std::function<std::optional<Fault>(std::uint64_t rank)>;

// Returns the first fault, which ends the blocks that wait too.
std::optional<Fault> run_resident(
    std::uint64_t blocks, bool is_cooperative, const RunOneBlock& run);

// For when the current block has no thread left to run but those that spin.
void note_spinning();

}  // namespace uncuda::kernels
