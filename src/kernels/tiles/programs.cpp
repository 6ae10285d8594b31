// Runs a Triton kernel's program instances as the blocks of a grid.
#include <uncuda/kernels/runtime_state.h>
#include <uncuda/kernels/tiles.h>

#include <array>
#include <chrono>
#include <vector>

#include "kernels/engine/launch.h"
#include "kernels/engine/per_thread.h"
#include "kernels/engine/residents.h"
#include "kernels/engine/watching.h"

namespace uncuda::tiles {
namespace {

struct Call {
  const Kernel& kernel;
  const I64* arguments;
  kernels::WatchedLaunch* watched;
};

thread_local checks::Watcher* current_watcher = nullptr;

char* scratch_of(I64 bytes) {
  struct alignas(64) Line {
    std::array<char, 64> bytes;
  };
  auto& lines = kernels::per_thread<std::vector<Line>>();
  lines.resize(std::max<std::size_t>(lines.size(), (bytes / sizeof(Line)) + 1));
  return lines.front().bytes.data();
}

void run_programs(const void* closure, kernels::Block first, unsigned count) {
  const auto& [kernel, arguments, watched] = *static_cast<const Call*>(closure);
  char* const scratch = scratch_of(kernel.scratch_bytes);
  current_watcher = watched != nullptr ? &watched->watcher() : nullptr;
  threadIdx = {};
  blockDim = first.size;
  gridDim = first.grid;
  for (uint3 at = first.index; count != 0; --count, ++at.x) {
    blockIdx = at;
    if (watched != nullptr) {
      current_watcher->begin_block(at);
    }
    const std::array ids{at.x,         at.y,         at.z,
                         first.grid.x, first.grid.y, first.grid.z};
    kernel.run(arguments, reinterpret_cast<const I32*>(ids.data()), scratch);
  }
}

}  // namespace

void watch_element(I64 address, I64 bytes, const void* value, U32 site) {
  if (current_watcher->watch(site, address, bytes, 0, {0}, value)) {
    current_watcher->tell_unset(site);
  }
}

void spin() {
  kernels::note_spinning();
}

bool poll(I64 address, I64 bytes, U64 expected, I64 timeout_ns) {
  const auto holds = [&]<typename T>(T wanted) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return __atomic_load_n(
               reinterpret_cast<const T*>(address), __ATOMIC_ACQUIRE) == wanted;
  };
  const auto start = std::chrono::steady_clock::now();
  while (
      !(bytes == 2   ? holds(static_cast<U16>(expected))
        : bytes == 4 ? holds(static_cast<U32>(expected))
                     : holds(expected))) {
    if (timeout_ns >= 0 && std::chrono::steady_clock::now() - start >=
                               std::chrono::nanoseconds(timeout_ns)) {
      return false;
    }
    spin();
  }
  return true;
}

const char* uncuda_launch_tiles(
    const Kernel* kernel, const I64* arguments, U32 x, U32 y, U32 z) {
  std::optional<kernels::WatchedLaunch> watched;
  if (kernel->sites.count != 0) {
    watched.emplace(kernel->name, kernel->sites, arguments, std::nullopt, 0);
  }
  const Call call{*kernel, arguments, watched ? &*watched : nullptr};
  kernels::Launch launch{kernel->name, run_programs, nullptr,
                         &call,        nullptr,      0};
  launch.waits_for_other_blocks = kernel->spins;
  launch.is_callers_to_replay = true;
  if (kernels::check_configuration({x, y, z}, 1, 0) != 0) {
    kernels::last_error() = 0;
    return "its grid is too large";
  }
  watched ? watched->run(launch, {x, y, z})
          : kernels::start(launch, {x, y, z}, 1, 0);
  return kernels::pending_fault() != 0
             ? kernels::error_details(kernels::take_error())
             : nullptr;
}

}  // namespace uncuda::tiles
