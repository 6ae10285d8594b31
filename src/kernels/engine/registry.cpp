// The kernels that clang has compiled, by the address of their host stubs, and
// the calls that `uncuda-lower` puts in place of the CUDA runtime's.
#include "kernels/engine/registry.h"

#include <uncuda/cuda/parts/functions.h>
#include <uncuda/kernels/engine.h>

#include <array>
#include <cstring>
#include <mutex>
#include <unordered_map>

#include "checks/modes.h"
#include "kernels/engine/compiled.h"
#include "kernels/engine/deferred.h"
#include "kernels/engine/gangs.h"
#include "kernels/engine/launch.h"
#include "kernels/engine/watching.h"

namespace uncuda::kernels {
namespace {

class Registry {
 public:
  // Never destroyed, since programs launch from static destructors.
  static Registry& get() {
    static auto* const registry = new Registry;
    return *registry;
  }

  void add(const void* stub, const CompiledKernel* kernel) {
    const std::scoped_lock lock(mutex_);
    kernels_[stub] = kernel;
  }

  const CompiledKernel* find(const void* stub) {
    const std::scoped_lock lock(mutex_);
    const auto found = kernels_.find(stub);
    return found == kernels_.end() ? nullptr : found->second;
  }

 private:
  std::mutex mutex_;
  std::unordered_map<const void*, const CompiledKernel*> kernels_;
};

struct Call {
  Call(const CompiledKernel& kernel, void** given) : kernel(&kernel) {
    std::memset(arguments.data(), 0, kernel.sizes.argument_bytes);
    for (unsigned at = 0; at < kernel.sizes.parameters; ++at) {
      const auto [offset, bytes] = kernel.parameters[at];
      std::memcpy(&arguments[offset], given[at], bytes);
    }
  }
  Call(const Call& other, checks::Watcher* watcher) : kernel(other.kernel) {
    watchers.back() = watcher;
    std::memcpy(
        arguments.data(), other.arguments.data(), kernel->sizes.argument_bytes);
  }

  Launch launch(RunBlocks run, RunBlocks run_traced) const {
    return {
        kernel->name,
        run,
        run_traced,
        this,
        arguments.data(),
        kernel->sizes.argument_bytes,
        true,
        kernel->sizes.waits_for_other_blocks != 0};
  }

  const CompiledKernel* kernel;
  WatchedLaunch* watched = nullptr;
  // Only the last is used, which lies just before the arguments.
  alignas(128) std::array<checks::Watcher*, 16> watchers;
  alignas(128) std::array<std::byte, kMaxArgumentBytes> arguments;
};

void run_threads(const Call& call, Block first, unsigned count) {
  const auto thread =
      reinterpret_cast<void (*)(const void*)>(call.kernel->code);
  for (blockIdx = first.index; count != 0; --count, ++blockIdx.x) {
    run_fibers(thread, call.arguments.data());
  }
}

template <bool kIsTraced>
void run_blocks(const void* closure, Block first, unsigned count) {
  const Call& call = *static_cast<const Call*>(closure);
  const Form form = call.kernel->sizes.form;
  if (form == Form::kEmpty) {
    return;
  }
  blockDim = first.size;
  gridDim = first.grid;
  if (form == Form::kGangs || form == Form::kWideGangs) {
    run_gangs(*call.kernel, call.arguments.data(), first, count, kIsTraced);
  } else {
    run_threads(call, first, count);
  }
}

void run_watched_blocks(const void* closure, Block first, unsigned count) {
  const Call& shared = *static_cast<const Call*>(closure);
  checks::Watcher& watcher = shared.watched->watcher();
  const Call own(shared, &watcher);
  for (; count != 0; --count, ++first.index.x) {
    watcher.begin_block(first.index);
    run_blocks<false>(&own, first, 1);
  }
}

}  // namespace

const CompiledKernel* find_kernel(const void* stub) {
  const CompiledKernel* kernel = Registry::get().find(stub);
  if (kernel != nullptr && kernel->sizes.form == Form::kDeferred) {
    // Other threads launch meanwhile. The cache lets one of them compile it.
    kernel = compile_deferred(*kernel);
    if (kernel != nullptr) {
      Registry::get().add(stub, kernel);
    }
  }
  return kernel;
}

int launch_compiled(
    const CompiledKernel& kernel, dim3 grid, dim3 block, void** arguments,
    std::size_t shared_bytes) {
  const Call call(kernel, arguments);
  const bool keeps_indices = kernel.sizes.form == Form::kFibers;
  return start(
      call.launch(
          run_blocks<false>, keeps_indices ? nullptr : run_blocks<true>),
      grid, block, shared_bytes);
}

int launch_watched(
    const WatchedKernel& kernel, dim3 grid, dim3 block, void** arguments,
    std::size_t shared_bytes) {
  Call call(*kernel.kernel, arguments);
  WatchedLaunch watched(
      call.kernel->name, kernel.sites, call.arguments.data(), block,
      shared_bytes);
  call.watched = &watched;
  return watched.run(call.launch(run_watched_blocks, nullptr), grid);
}

extern "C" {

void uncuda_register_kernel(const void* stub, const CompiledKernel* kernel) {
  Registry::get().add(stub, kernel);
}

int uncuda_launch_kernel(
    const void* stub, dim3 grid, dim3 block, void** arguments,
    std::size_t shared_bytes, void* stream) {
  const CompiledKernel* kernel =
      is_capture_open() || checks::is_checking() ? nullptr : find_kernel(stub);
  return kernel != nullptr
             ? launch_compiled(*kernel, grid, block, arguments, shared_bytes)
             : cudaLaunchKernel(
                   stub, grid, block, arguments, shared_bytes,
                   static_cast<cudaStream_t>(stream));
}
}

}  // namespace uncuda::kernels
