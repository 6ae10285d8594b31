// Runs a launch under the eyes of `src/checks`.
#pragma once

#include <thread>

#include "checks/watcher.h"
#include "kernels/engine/launch.h"

namespace uncuda::kernels {

// The stream that this thread is giving work to. If there is none, it is
// torch's current one.
std::optional<checks::Stream>& issuing_stream();

class WatchedLaunch {
 public:
  // As `checks::LaunchWatch`.
  WatchedLaunch(
      const char* name, checks::Sites sites, const void* arguments,
      std::optional<dim3> block_size, std::size_t shared_bytes);

  // The calling thread's. `launch.run` must tell it of each block.
  checks::Watcher& watcher();

  // As `start`, and then tells the findings.
  int run(Launch launch, dim3 grid);

 private:
  checks::LaunchWatch watch_;
  std::mutex mutex_;
  std::map<std::thread::id, checks::Watcher> watchers_;
};

// For a kernel that cannot be watched. It says so once.
void tell_unwatched(const char* kernel, const char* reason);

}  // namespace uncuda::kernels
