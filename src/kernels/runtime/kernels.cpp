// The calls that take a kernel's address.
#include "kernels/runtime/kernels.h"

#include <uncuda/cuda/parts/devices.h>

#include <algorithm>
#include <cstring>

#include "checks/modes.h"
#include "kernels/engine/launch.h"
#include "kernels/engine/registry.h"
#include "kernels/runtime/calls.h"
#include "kernels/runtime/card.h"
#include "kernels/runtime/checking.h"
#include "kernels/runtime/cooperation.h"
#include "kernels/runtime/streams.h"

namespace uncuda::kernels {
namespace {

using Parameters = std::vector<CompiledKernel::Parameter>;

struct Typed {
  KernelCaller call;
  Parameters parameters;
};
using TypedKernels = std::map<const void*, Typed>;

// For a kernel that clang has not compiled.
const Typed& noted(const void* kernel) {
  need(kernel != nullptr, cudaErrorInvalidDeviceFunction);
  const auto lock = lock_runtime();
  const auto found = lasting<TypedKernels>().find(kernel);
  if (found == lasting<TypedKernels>().end()) {
    tell_once(
        "an address that was launched has no kernel; if it was built without "
        "clang, cast the kernel itself to void*");
    throw Failure{cudaErrorInvalidDeviceFunction};
  }
  return found->second;
}

std::span<const CompiledKernel::Parameter> parameters_of(const void* kernel) {
  if (const CompiledKernel* compiled = find_kernel(kernel)) {
    return {compiled->parameters, compiled->sizes.parameters};
  }
  return noted(kernel).parameters;
}

constexpr int kSharedBytesUnasked = 48 * 1024;

struct Preferences {
  int shared_bytes = kSharedBytesUnasked;
  bool has_asked_for_shared = false;
  int carveout = cudaSharedmemCarveoutDefault;
};

Preferences& preferences_of(const void* kernel) {
  need(kernel != nullptr, cudaErrorInvalidDeviceFunction);
  return lasting<std::map<const void*, Preferences>>()[kernel];
}

void launch_in(
    cudaStream_t stream, const cudaGraphNodeParams& launch,
    const Attributes& attributes) {
  if (is_captured(stream)) {
    Work work = work_of(launch);
    work.attributes = attributes;
    record(stream, std::move(work));
  } else {
    const Issuing issuing(stream);
    const Running running;
    run(launch.kernel, attributes);
  }
}

}  // namespace

void note_kernel(
    const void* kernel, KernelCaller call,
    std::initializer_list<ParameterType> types) {
  const auto lock = lock_runtime();
  const auto [place, is_new] =
      lasting<TypedKernels>().insert({kernel, {call, {}}});
  std::uint32_t end = 0;
  for (const auto [bytes, alignment] : is_new ? types : decltype(types){}) {
    end = (end + alignment - 1) / alignment * alignment;
    place->second.parameters.push_back({end, bytes});
    end += bytes;
  }
}

cudaGraphNodeParams launch_of(
    const void* kernel, dim3 grid, dim3 block, void** arguments,
    std::size_t shared_bytes) {
  cudaGraphNodeParams node = parameters_for(cudaGraphNodeTypeKernel);
  node.kernel.func = const_cast<void*>(kernel);
  node.kernel.gridDim = grid;
  node.kernel.blockDim = block;
  node.kernel.kernelParams = arguments;
  // More is as invalid as this much.
  node.kernel.sharedMemBytes = std::min(shared_bytes, kMaxSharedBytes + 1);
  return node;
}

std::shared_ptr<void> keep_arguments(cudaKernelNodeParamsV2& launch) {
  struct Kept {
    AlignedBytes bytes;
    std::vector<void*> addresses;
  };
  if (launch.extra != nullptr) {
    unsupported(
        "a kernel node's `extra`", "pass the arguments in kernelParams");
  }
  const auto parameters = parameters_of(launch.func);
  const auto arguments = given(launch.kernelParams, parameters.size());
  const auto kept = std::make_shared<Kept>(Kept{
      AlignedBytes(
          parameters.empty()
              ? 0
              : parameters.back().offset + parameters.back().bytes),
      {}});
  for (const auto [offset, bytes] : parameters) {
    void* const from = arguments[kept->addresses.size()];
    kept->addresses.push_back(
        std::memcpy(kept->bytes.data() + offset, from, bytes));
  }
  launch.kernelParams = kept->addresses.data();
  return kept;
}

void run(const cudaKernelNodeParamsV2& launch, const Attributes& attributes) {
  if (is_cooperative(attributes)) {
    need_room_for(launch);
  }
  std::size_t most_shared = kSharedBytesUnasked;
  if (checks::is_strict()) {
    auto lock = lock_runtime();
    const Preferences asked = preferences_of(launch.func);
    lock.unlock();
    if (std::cmp_greater(launch.sharedMemBytes, asked.shared_bytes)) {
      refuse_launch(launch.func, kTooMuchShared);
    }
    most_shared =
        asked.has_asked_for_shared ? most_shared_bytes() : most_shared;
  }
  if (const auto result =
          checks::is_checking()
              ? launch_with_checks(
                    launch, is_cooperative(attributes), most_shared)
              : std::nullopt) {
    need_success(*result);
    return;
  }
  if (const CompiledKernel* compiled = find_kernel(launch.func)) {
    given(launch.kernelParams, compiled->sizes.parameters);
    starts_cooperatively() = is_cooperative(attributes);
    need_success(launch_compiled(
        *compiled, launch.gridDim, launch.blockDim, launch.kernelParams,
        launch.sharedMemBytes));
    return;
  }
  const Typed& kernel = noted(launch.func);
  given(launch.kernelParams, kernel.parameters.size());
  starts_cooperatively() = is_cooperative(attributes);
  uncuda_push_configuration(
      launch.gridDim, launch.blockDim, launch.sharedMemBytes, nullptr);
  kernel.call(launch.func, launch.kernelParams);
  need_success(result_of_launch());
}

}  // namespace uncuda::kernels

using namespace uncuda::kernels;

cudaError_t cudaLaunchKernel(
    const void* kernel, dim3 grid, dim3 block, void** arguments,
    size_t shared_bytes, cudaStream_t stream) {
  return attempt([&] {
    launch_in(
        stream, launch_of(kernel, grid, block, arguments, shared_bytes), {});
  });
}

cudaError_t uncuda_function_attributes(
    cudaFuncAttributes* attributes, const void* kernel, int architecture) {
  return attempt_locked([&] {
    cudaFuncAttributes& it = given(attributes) = {};
    it.maxThreadsPerBlock = static_cast<int>(most_threads_of(kernel));
    it.maxDynamicSharedSizeBytes = preferences_of(kernel).shared_bytes;
    it.preferredShmemCarveout = preferences_of(kernel).carveout;
    it.ptxVersion = it.binaryVersion = architecture / 10;
  });
}

// Attributes that are about speed or order change nothing here.
cudaError_t cudaLaunchKernelExC(
    const cudaLaunchConfig_t* launch, const void* kernel, void** arguments) {
  return attempt([&] {
    Attributes attributes;
    for (const cudaLaunchAttribute& it :
         given(given(launch).attrs, launch->numAttrs)) {
      attributes[it.id] = it.val;
    }
    launch_in(
        launch->stream,
        launch_of(
            kernel, launch->gridDim, launch->blockDim, arguments,
            launch->dynamicSmemBytes),
        attributes);
    // Both kinds of attribute begin with their event.
    for (const auto id :
         {cudaLaunchAttributeProgrammaticEvent,
          cudaLaunchAttributeLaunchCompletionEvent}) {
      if (attributes.contains(id)) {
        need_success(cudaEventRecord(
            attributes[id].programmaticEvent.event, launch->stream));
      }
    }
  });
}

cudaError_t cudaFuncSetAttribute(
    const void* kernel, cudaFuncAttribute attribute, int value) {
  return attempt_locked([&] {
    Preferences& preferences = preferences_of(kernel);
    if (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize) {
      need(static_cast<size_t>(value) <= most_shared_bytes());
      preferences.shared_bytes = value;
      preferences.has_asked_for_shared = true;
    } else if (attribute == cudaFuncAttributePreferredSharedMemoryCarveout) {
      need(
          value >= cudaSharedmemCarveoutDefault &&
          value <= cudaSharedmemCarveoutMaxShared);
      preferences.carveout = value;
    }
  });
}

cudaError_t cudaFuncSetCacheConfig(
    const void* kernel, cudaFuncCache /*cache*/) {
  return require(kernel != nullptr, cudaErrorInvalidDeviceFunction);
}

cudaError_t cudaFuncSetSharedMemConfig(
    const void* kernel, cudaSharedMemConfig /*banks*/) {
  return require(kernel != nullptr, cudaErrorInvalidDeviceFunction);
}

cudaError_t cudaFuncGetName(const char** name, const void* kernel) {
  return attempt([&] {
    const CompiledKernel* compiled = find_kernel(kernel);
    if (compiled == nullptr) {
      unsupported(
          "cudaFuncGetName of a kernel that clang did not compile",
          "install clang");
    }
    given(name) = compiled->name;
  });
}

cudaError_t cudaFuncGetParamCount(const void* kernel, size_t* count) {
  return attempt([&] { given(count) = parameters_of(kernel).size(); });
}

cudaError_t cudaFuncGetParamInfo(
    const void* kernel, size_t index, size_t* offset, size_t* bytes) {
  return attempt([&] {
    const auto parameters = parameters_of(kernel);
    need(index < parameters.size());
    set_if_wanted(offset, parameters[index].offset);
    set_if_wanted(bytes, parameters[index].bytes);
  });
}

// By the card's limits. Registers and static shared memory count for nothing.
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    int* blocks, const void* kernel, int threads, size_t shared_bytes,
    unsigned /*flags*/) {
  return attempt([&] {
    need(threads > 0);
    cudaDeviceProp card;
    need_success(cudaGetDeviceProperties(&card, device_hooks().current()));
    const size_t lanes = (size_t{1} + ((threads - 1) / warpSize)) * warpSize;
    const size_t most = std::min<size_t>(
        {static_cast<size_t>(card.maxBlocksPerMultiProcessor),
         card.maxThreadsPerMultiProcessor / lanes,
         card.sharedMemPerMultiprocessor /
             std::max<size_t>(
                 shared_bytes + card.reservedSharedMemPerBlock, 1)});
    const bool can_run =
        std::cmp_less_equal(threads, most_threads_of(kernel)) &&
        shared_bytes <= most_shared_bytes();
    given(blocks) = can_run ? std::max(static_cast<int>(most), 1) : 0;
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(
    int* blocks, const void* kernel, int threads, size_t shared_bytes) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
      blocks, kernel, threads, shared_bytes, cudaOccupancyDefault);
}

cudaError_t cudaOccupancyAvailableDynamicSMemPerBlock(
    size_t* shared_bytes, const void* /*kernel*/, int blocks, int threads) {
  return attempt([&] {
    need(blocks > 0 && threads > 0);
    given(shared_bytes) = most_shared_bytes() / blocks;
  });
}
