// A launch's `<<<...>>>` is put aside, and the call of the kernel takes it up.
// Both compilers do so, and each can launch the other's kernels.
#include <uncuda/kernels/engine.h>
#include <uncuda/kernels/enqueue.h>
#include <uncuda/kernels/runtime_state.h>

#include <cstring>
#include <vector>

#include "checks/modes.h"
#include "kernels/engine/launch.h"
#include "kernels/engine/per_thread.h"
#include "kernels/engine/registry.h"
#include "kernels/engine/watching.h"

namespace uncuda::kernels {
namespace {

// The default fails as an empty grid does.
struct Configuration {
  dim3 grid = 0;
  dim3 block = 0;
  std::size_t shared_bytes = 0;
  const void* stream = nullptr;
};

// A stack, since working out one launch's arguments may make another.
using Configurations = std::vector<Configuration>;

Configuration take_configuration() {
  Configuration top;
  if (auto& stack = per_thread<Configurations>(); !stack.empty()) {
    top = stack.back();
    stack.pop_back();
  }
  return top;
}

}  // namespace

extern "C" unsigned uncuda_push_configuration(
    dim3 grid, dim3 block, std::size_t shared_bytes, const void* stream) {
  per_thread<Configurations>().push_back({grid, block, shared_bytes, stream});
  return 0;
}

extern "C" int uncuda_pop_configuration(
    dim3* grid, dim3* block, std::size_t* shared_bytes, const void** stream) {
  const Configuration top = take_configuration();
  *grid = top.grid;
  *block = top.block;
  *shared_bytes = top.shared_bytes;
  *stream = top.stream;
  return 0;
}

void launch_configured(
    const char* name, RunBlocks run, RunBlocks run_traced, const void* closure,
    std::size_t closure_bytes) {
  const Configuration top = take_configuration();
  if (checks::sanitizes()) {
    tell_unwatched(name, "since clang has not compiled it");
  }
  const auto start_with = [=](const void* arguments) {
    start(
        {name, run, run_traced, arguments, arguments, closure_bytes, false},
        top.grid, top.block, top.shared_bytes);
  };
  if (!is_capture_open() && !is_in_kernel()) {
    start_with(closure);
    return;
  }
  if (check_configuration(top.grid, top.block, top.shared_bytes) != 0) {
    return;
  }
  // As CUDA does, it copies the arguments as bytes.
  AlignedBytes kept(closure_bytes);
  std::memcpy(kept.data(), closure, closure_bytes);
  enqueue(
      top.stream, [start_with, kept]() mutable { start_with(kept.data()); });
}

}  // namespace uncuda::kernels
