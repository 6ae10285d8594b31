#include "kernels/engine/watching.h"

#include <cstdio>

#include "checks/modes.h"
#include "kernels/engine/compiled.h"
#include "kernels/engine/faults.h"
#include "kernels/engine/warp.h"

namespace uncuda::kernels {
namespace {

// Up to here one thread of the host runs it all, so that no finding depends on
// timing. A program instance counts as a block of the usual size.
constexpr std::uint64_t kMostSerialThreads = 1 << 16;
constexpr unsigned kUsualBlock = 128;

checks::Work work_of_kernel(const char* name) {
  const auto current = checks::modes.hooks.current_stream;
  return {
      issuing_stream().value_or(
          current != nullptr ? current() : checks::Stream{0}),
      name, checks::python_lines()};
}

[[noreturn]] void stop_kernel(int error, const char* cause, unsigned rank) {
  threadIdx = index_of_rank(rank, blockDim);
  fault_with(error, cause);
}

}  // namespace

std::optional<checks::Stream>& issuing_stream() {
  thread_local std::optional<checks::Stream> stream;
  return stream;
}

WatchedLaunch::WatchedLaunch(
    const char* name, checks::Sites sites, const void* arguments,
    std::optional<dim3> block_size, std::size_t shared_bytes)
    : watch_(work_of_kernel(name), sites, arguments, block_size, shared_bytes) {
}

checks::Watcher& WatchedLaunch::watcher() {
  const std::scoped_lock lock(mutex_);
  return watchers_.try_emplace(std::this_thread::get_id(), watch_, stop_kernel)
      .first->second;
}

int WatchedLaunch::run(Launch launch, dim3 grid) {
  const dim3 block = watch_.block_size.value_or(1);
  const double threads =
      1.0 * grid.x * grid.y * grid.z *
      (watch_.block_size ? block.x * block.y * block.z : kUsualBlock);
  launch.is_serial = threads <= kMostSerialThreads;
  // Running a block again would look like a race.
  launch.run_traced = [](const void*, Block, unsigned) {};
  const int result = start(launch, grid, block, watch_.shared_bytes);
  for (auto& [thread, watcher] : watchers_) {
    watcher.flush();
    if (pending_fault() != 0) {
      watcher.tell_all_unset();
    }
  }
  watch_.finish();
  return result;
}

void tell_unwatched(const char* kernel, const char* reason) {
  static auto* const told = new std::set<std::string>;
  if (const auto lock = checks::lock_checks(); told->insert(kernel).second) {
    std::fprintf(
        stderr, "uncuda: the accesses of the kernel %s are not checked, %s\n",
        kernel, reason);
  }
}

// A watched kernel calls it, beside those of checks/kernel_calls.cpp.
extern "C" void uncuda_note_order(
    checks::Watcher* watcher, Ordering ordering, checks::Progress thread) {
  checks::ThreadOrder& order = watcher->order;
  order.time_of(thread);
  switch (ordering) {
    case Ordering::kSomeLanes:
      return order.pass_partial_warp_barrier(thread);
    case Ordering::kSomeThreads:
      return order.pass_partial_barrier();
    case Ordering::kGrid:
      return order.pass_grid_barrier();
    case Ordering::kRelease:
      return order.release();
  }
}

}  // namespace uncuda::kernels
