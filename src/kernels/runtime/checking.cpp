#include "kernels/runtime/checking.h"

#include <cstring>

#include "checks/modes.h"
#include "kernels/engine/deferred.h"
#include "kernels/engine/registry.h"
#include "kernels/engine/watching.h"
#include "kernels/runtime/calls.h"
#include "kernels/runtime/streams.h"

namespace uncuda::kernels {
namespace {

struct Checked {
  const KernelSource* source;
  // Empty until it is tried.
  std::optional<const WatchedKernel*> watched{};
  std::set<std::string> kinds_of_launch{};
};
using CheckedKernels = std::map<const void*, Checked>;

// Files whose variables the checks have yet to be told of.
using NewFiles = std::set<const KeptFile*>;

std::uintptr_t per_thread_stream() {
  thread_local const char own = 0;
  return reinterpret_cast<std::uintptr_t>(&own);
}

void announce_variables() {
  auto lock = lock_runtime();
  const NewFiles files = std::exchange(lasting<NewFiles>(), {});
  lock.unlock();
  for (const KeptFile* file : files) {
    for (const auto [address, bytes] :
         std::span(file->variables, file->variable_count)) {
      if (bytes != 0) {
        checks::events().allocated({address, bytes});
      }
    }
  }
}

// A letter for each word of the arguments: whether it points into the GPU's
// memory, and how it is aligned.
std::string kind_of_launch(const CompiledKernel& kernel, void** arguments) {
  constexpr std::uintptr_t kLowestAddress = 1 << 22;
  std::string kind;
  const auto lock = checks::lock_checks();
  for (unsigned at = 0; at < kernel.sizes.parameters; ++at) {
    for (unsigned end = 8; end <= kernel.parameters[at].bytes; end += 8) {
      std::uintptr_t word = 0;
      std::memcpy(&word, static_cast<char*>(arguments[at]) + end - 8, 8);
      kind += word < kLowestAddress ? '0'
              : checks::regions().find(word) == nullptr
                  ? '?'
                  : static_cast<char>('a' + (word % 16));
    }
  }
  return kind;
}

const WatchedKernel* watched_form(Checked& checked) {
  auto lock = lock_runtime();
  if (!checked.watched) {
    lock.unlock();
    const WatchedKernel* made = checked.source->file != nullptr
                                    ? compile_watched(*checked.source)
                                    : nullptr;
    lock.lock();
    checked.watched = made;
  }
  return *checked.watched;
}

void need_within_allocation(const char* name, const checks::Use& use) {
  const checks::Footprint bytes(use.elements);
  auto lock = checks::lock_checks();
  const checks::Region* region = checks::regions().find(bytes.begin());
  if (region == nullptr ||
      (bytes.end() <= region->end() && region->owners != 0)) {
    return;
  }
  const bool is_freed = region->owners == 0;
  const std::string problem =
      is_freed
          ? " memory that has been freed"
          : " " + std::to_string(bytes.end() - region->end()) +
                " bytes past an allocation of " + std::to_string(region->bytes);
  lock.unlock();
  if (checks::sanitizes()) {
    const std::string text = name +
                             std::string(use.writes ? " writes" : " reads") +
                             problem + checks::at_lines(checks::python_lines());
    checks::report(
        {is_freed ? "use-after-free" : "out-of-bounds",
         text,
         {},
         "check the pointer and the size",
         text});
  }
  throw Failure{cudaErrorInvalidValue};
}

}  // namespace

extern "C" void uncuda_register_source(
    const void* stub, const KernelSource* source) {
  const auto lock = lock_runtime();
  lasting<CheckedKernels>().insert_or_assign(stub, Checked{source});
  if (source->file != nullptr) {
    lasting<NewFiles>().insert(source->file);
  }
}

checks::Stream checked_stream(cudaStream_t handle) {
  if (const auto& issuing = issuing_stream()) {
    return *issuing;
  }
  const auto lock = lock_runtime();
  if (is_legacy(handle)) {
    return {device_hooks().current()};
  }
  const Stream& stream = stream_of(handle);
  if (handle == nullptr || handle == cudaStreamPerThread) {
    return {device_hooks().current(), per_thread_stream(), true};
  }
  // torch's streams do not wait for the default one.
  return {
      device_of(handle), reinterpret_cast<std::uintptr_t>(handle),
      stream.device >= 0 && stream.flags != cudaStreamNonBlocking};
}

Issuing::Issuing(cudaStream_t stream)
    : is_outermost_(checks::sanitizes() && !issuing_stream()) {
  if (is_outermost_) {
    issuing_stream() = checked_stream(stream);
  }
}

Issuing::~Issuing() {
  if (is_outermost_) {
    issuing_stream().reset();
  }
}

void note_host_wait() {
  if (checks::sanitizes()) {
    checks::events().waited_for_stream(checks::kHost, checked_stream(nullptr));
  }
}

void note_transfer(
    const char* name, cudaExtent extent, const cudaPitchedPtr& to,
    const cudaPitchedPtr& from) {
  if (!checks::is_checking()) {
    return;
  }
  // Each byte is an element, so that a pitch is a whole number of them.
  using Three = std::array<std::int64_t, 3>;
  const auto three = [](auto... numbers) {
    return Three{static_cast<std::int64_t>(numbers)...};
  };
  const Three sizes = three(extent.depth, extent.height, extent.width);
  const Three to_strides = three(to.ysize * to.pitch, to.pitch, 1);
  const Three from_strides = three(from.ysize * from.pitch, from.pitch, 1);
  const std::array<checks::Use, 2> uses{
      {{{from.ptr, 1, 3, sizes.data(), from_strides.data()}, false},
       {{to.ptr, 1, 3, sizes.data(), to_strides.data()}, true}}};
  for (const checks::Use& use : uses) {
    need_within_allocation(name, use);
  }
  if (!checks::sanitizes()) {
    return;
  }
  const checks::Work work{
      checked_stream(nullptr), name, checks::python_lines()};
  checks::events().used(work, uses.data(), uses.size());
  const bool is_in_default_stream =
      work.stream.id == 0 || work.stream.id == per_thread_stream();
  auto lock = checks::lock_checks();
  const checks::Region* target = checks::regions().find(to.ptr);
  const bool leaves_device = target == nullptr || target->is_on_host;
  // cudaMemcpy and its kin come here as copies in the default stream.
  const bool blocks =
      from.ptr != nullptr && (target == nullptr || is_in_default_stream);
  lock.unlock();
  if (checks::events().inspect(
          work, uses[0].elements,
          leaves_device ? checks::Purpose::kShows : checks::Purpose::kMoves)) {
    checks::events().inherit_unset(to.ptr);
  } else {
    checks::events().inspect(
        work, uses[1].elements, checks::Purpose::kOverwrites);
  }
  if (blocks) {
    note_host_wait();
  }
}

unsigned most_threads_of(const void* kernel) {
  const auto lock = lock_runtime();
  const auto found = lasting<CheckedKernels>().find(kernel);
  const bool is_bounded = checks::is_strict() &&
                          found != lasting<CheckedKernels>().end() &&
                          found->second.source->most_threads != 0;
  return is_bounded ? found->second.source->most_threads : kMaxBlockThreads;
}

void refuse_launch(const void* kernel, const char* excess) {
  const CompiledKernel* compiled = find_kernel(kernel);
  tell_once(
      std::string(compiled != nullptr ? compiled->name : "a kernel") +
      " is not launched, since it has " + excess);
  throw Failure{cudaErrorInvalidValue};
}

std::optional<int> launch_with_checks(
    const cudaKernelNodeParamsV2& launch, bool is_cooperative,
    std::size_t most_shared) {
  auto lock = lock_runtime();
  const auto found = lasting<CheckedKernels>().find(launch.func);
  if (found == lasting<CheckedKernels>().end()) {
    lock.unlock();
    if (const CompiledKernel* kernel = find_kernel(launch.func)) {
      tell_unwatched(
          kernel->name,
          "since a kernel has launched it, or an older uncuda has built it");
    }
    return {};
  }
  Checked& checked = found->second;
  lock.unlock();
  const dim3 block = launch.blockDim;
  const std::uint64_t threads = std::uint64_t{block.x} * block.y * block.z;
  if (threads > most_threads_of(launch.func) && threads <= kMaxBlockThreads) {
    refuse_launch(launch.func, "more threads than its __launch_bounds__ allow");
  }
  announce_variables();
  const WatchedKernel* watched = watched_form(checked);
  if (checks::is_strict() && watched != nullptr &&
      watched->static_shared_bytes + launch.sharedMemBytes > most_shared) {
    refuse_launch(launch.func, kTooMuchShared);
  }
  // Alone, `--strict` is to cost little, and a like launch has the like faults.
  if (!checks::sanitizes()) {
    const CompiledKernel& kernel =
        given(find_kernel(launch.func), cudaErrorInvalidDeviceFunction);
    const std::string kind = kind_of_launch(
        kernel, given(launch.kernelParams, kernel.sizes.parameters).data());
    lock.lock();
    if (!checked.kinds_of_launch.insert(kind).second) {
      return {};
    }
    lock.unlock();
  }
  if (watched == nullptr) {
    tell_unwatched(
        given(find_kernel(launch.func), cudaErrorInvalidDeviceFunction).name,
        checked.source->file == nullptr ? "since it was built with -rdc"
                                        : "for the reason above");
    return {};
  }
  if (watched->allocates != 0) {
    checks::has_unknown_memory = true;
  }
  given(launch.kernelParams, watched->kernel->sizes.parameters);
  starts_cooperatively() = is_cooperative;
  return launch_watched(
      *watched, launch.gridDim, block, launch.kernelParams,
      launch.sharedMemBytes);
}

}  // namespace uncuda::kernels
