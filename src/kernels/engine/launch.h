// What both kinds of compiled kernel hand to the engine.
#pragma once

#include <uncuda/kernels/engine.h>

namespace uncuda::kernels {

struct Launch {
  using Run = decltype(Kernel::run);

  // Its address tells one kernel from another.
  const char* name;
  Run run;
  // Null if `run` keeps `threadIdx` and `blockIdx` current. Otherwise a slower
  // `run` that does, by which the thread behind a bad address is found.
  Run run_traced;
  const void* closure;
  // The bytes of the kernel's arguments, for the launch filter.
  const void* arguments;
  std::size_t argument_bytes;
};

// Runs the grid to its end. Returns the cudaError_t of an invalid
// configuration, which it also leaves in `last_error`.
int start(
    const Launch& launch, dim3 grid, dim3 block, std::size_t shared_bytes);

}  // namespace uncuda::kernels
