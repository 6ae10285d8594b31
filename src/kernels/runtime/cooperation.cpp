#include "kernels/runtime/cooperation.h"

#include <uncuda/cuda/parts/cooperation.h>
#include <uncuda/cuda/parts/devices.h>

#include <cstdio>
#include <deque>

#include "kernels/engine/children.h"
#include "kernels/engine/launch.h"
#include "kernels/engine/per_thread.h"
#include "kernels/engine/registry.h"
#include "kernels/runtime/calls.h"
#include "kernels/runtime/kernels.h"

namespace uncuda::kernels {
namespace {

struct NamedChild {
  const void* kernel;
  void** arguments;
};
// A queue, since a gang's threads may all name theirs before any launches.
using NamedChildren = std::deque<NamedChild>;

}  // namespace

bool is_cooperative(const Attributes& attributes) {
  const auto found = attributes.find(cudaLaunchAttributeCooperative);
  return found != attributes.end() && found->second.cooperative != 0;
}

void need_room_for(const cudaKernelNodeParamsV2& launch) {
  const dim3 grid = launch.gridDim;
  const dim3 block = launch.blockDim;
  need_success(check_configuration(grid, block, launch.sharedMemBytes));
  int processors = 0;
  int on_each = 0;
  need_success(cudaDeviceGetAttribute(
      &processors, cudaDevAttrMultiProcessorCount, device_hooks().current()));
  need_success(cudaOccupancyMaxActiveBlocksPerMultiprocessor(
      &on_each, static_cast<const void*>(launch.func),
      static_cast<int>(block.x * block.y * block.z), launch.sharedMemBytes));
  if (std::int64_t{grid.x} * grid.y * grid.z >
      std::int64_t{processors} * on_each) {
    std::fprintf(
        stderr,
        "uncuda: this cooperative launch can have at most %d blocks, %d on "
        "each of the card's %d multiprocessors; `uncuda run --gpu NAME` "
        "chooses another card\n",
        processors * on_each, on_each, processors);
    need_success(cudaErrorCooperativeLaunchTooLarge);
  }
}

void defer(cudaStream_t stream, Work work) {
  Children::current()->add(
      [work = std::move(work)] { attempt([&] { run(work); }); },
      stream == cudaStreamTailLaunch);
}

// What `uncuda-lower` puts in place of the call of a kernel's copy. `compiled`
// is null if the kernel is in another file.
extern "C" void uncuda_name_child(
    const void* kernel, const CompiledKernel* compiled, void** arguments) {
  if (compiled != nullptr) {
    uncuda_register_kernel(kernel, compiled);
  }
  per_thread<NamedChildren>().push_back({kernel, arguments});
}

void Child::after(int /*call*/) const {
  auto& named = per_thread<NamedChildren>();
  const NamedChild child = named.front();
  named.pop_front();
  attempt([&] {
    need_success(check_configuration(grid, block, shared_bytes));
    defer(
        stream, work_of(launch_of(
                    child.kernel, grid, block, child.arguments, shared_bytes)));
  });
}

}  // namespace uncuda::kernels

cudaError_t cudaLaunchCooperativeKernel(
    const void* kernel, dim3 grid, dim3 block, void** arguments,
    size_t shared_bytes, cudaStream_t stream) {
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeCooperative;
  attribute.val.cooperative = 1;
  const cudaLaunchConfig_t launch{grid,   block,      shared_bytes,
                                  stream, &attribute, 1};
  return cudaLaunchKernelExC(&launch, kernel, arguments);
}
