// Runs the blocks of a kernel that has been cut into loops.
#pragma once

#include "kernels/engine/compiled.h"

namespace uncuda::kernels {

// Runs `count` blocks along x, from `first`. If `is_traced`, each thread is a
// gang of its own, and `threadIdx` is kept current.
void run_gangs(
    const CompiledKernel& kernel, const std::byte* arguments, Block first,
    unsigned count, bool is_traced);

}  // namespace uncuda::kernels

// Keeps the frame that has been written at `last_parked`, joined to the one
// before it if their first `words` are equal.
extern "C" void uncuda_park(
    uncuda::kernels::Schedule* schedule, unsigned frame_bytes, unsigned words,
    unsigned needs_engine);

// An exchange that whole warps have reached together, and so need not wait for.
extern "C" void uncuda_exchange(
    const uncuda::kernels::WaitSite* site, std::byte* slots, std::size_t begin,
    std::size_t end);
