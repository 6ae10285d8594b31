// What both kinds of compiled kernel hand to the engine.
#pragma once

#include <uncuda/kernels/engine.h>

namespace uncuda::kernels {

struct Launch {
  // Its address tells one kernel from another.
  const char* name;
  RunBlocks run;
  // Null if `run` keeps `threadIdx` and `blockIdx` current. Otherwise a slower
  // `run` that does, by which the thread behind a bad address is found.
  RunBlocks run_traced;
  const void* closure;
  // The bytes of the kernel's arguments, for the launch filter.
  const void* arguments;
  std::size_t argument_bytes;
  // Whether `run` makes the indices current before it calls `fault`, even if it
  // has a `run_traced`.
  bool locates_own_faults = true;
  // Whether its blocks may spin until others have done something.
  bool waits_for_other_blocks = false;
  // Whether the caller sees to it that torch's CUDA graphs repeat the launch.
  bool is_callers_to_replay = false;
  // Whether one thread of the host is to run all blocks.
  bool is_serial = false;
};

// The cudaError_t of such a launch, which it also leaves in `last_error`.
int check_configuration(dim3 grid, dim3 block, std::size_t shared_bytes);

// If set, this thread's next `start` is a cooperative launch, and clears it.
bool& starts_cooperatively();

// Runs the grid to its end. Returns the cudaError_t of an invalid
// configuration, which it also leaves in `last_error`. A fault in the kernel is
// left in `pending_fault`; while one is there, it is returned and nothing runs.
int start(
    const Launch& launch, dim3 grid, dim3 block, std::size_t shared_bytes);

}  // namespace uncuda::kernels
