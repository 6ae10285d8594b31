// Allocation, and what is known of a pointer.
#include "checks/modes.h"
#include "kernels/runtime/allocations.h"
#include "kernels/runtime/calls.h"
#include "kernels/runtime/card.h"
#include "kernels/runtime/graph_memory.h"
#include "kernels/runtime/streams.h"

using namespace uncuda::kernels;

namespace {

constexpr std::size_t kPitchRounding = 512;

cudaError_t allocate_as(
    Origin origin, void** memory, size_t bytes, unsigned flags = 0) {
  return attempt_locked([&] {
    forbid_unsafe_call();
    given(memory) = nullptr;
    if (bytes != 0) {
      Allocation& made = given(
          add_allocation(bytes, origin, device_hooks().current()),
          cudaErrorMemoryAllocation);
      made.flags = flags;
      *memory = made.start;
    }
  });
}

size_t product(size_t left, size_t right) {
  size_t result = 0;
  need(
      !__builtin_mul_overflow(left, right, &result), cudaErrorMemoryAllocation);
  return result;
}

bool is_on_host(const Allocation& it) {
  return it.origin == Origin::kPinned || it.origin == Origin::kRegistered;
}

void need_location(cudaMemLocation location) {
  need(location.type != cudaMemLocationTypeInvalid);
  if (location.type == cudaMemLocationTypeDevice) {
    need_device(location.id);
  }
}

cudaMemLocation location_of(int device) {
  return {
      device == cudaCpuDeviceId ? cudaMemLocationTypeHost
                                : cudaMemLocationTypeDevice,
      {device}};
}

}  // namespace

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  return allocate_as(Origin::kDevice, memory, bytes);
}

cudaError_t cudaMallocManaged(void** memory, size_t bytes, unsigned /*flags*/) {
  return allocate_as(Origin::kManaged, memory, bytes);
}

cudaError_t cudaHostAlloc(void** memory, size_t bytes, unsigned flags) {
  return allocate_as(Origin::kPinned, memory, bytes, flags);
}

cudaError_t cudaMallocHost(void** memory, size_t bytes) {
  return cudaHostAlloc(memory, bytes, cudaHostAllocDefault);
}

cudaError_t cudaMallocPitch(
    void** memory, size_t* pitch, size_t width, size_t height) {
  return attempt([&] {
    given(pitch) = product(
        (width / kPitchRounding) + (width % kPitchRounding != 0 ? 1 : 0),
        kPitchRounding);
    need_success(cudaMalloc(memory, product(*pitch, height)));
  });
}

cudaError_t cudaMalloc3D(cudaPitchedPtr* memory, cudaExtent extent) {
  return attempt([&] {
    given(memory) = {nullptr, 0, extent.width, extent.height};
    need_success(cudaMallocPitch(
        &memory->ptr, &memory->pitch, extent.width,
        product(extent.height, extent.depth)));
  });
}

cudaError_t cudaFree(void* memory) {
  return attempt_locked([&] {
    forbid_unsafe_call();
    uncuda::checks::events().waited_for_device(device_hooks().current());
    if (memory != nullptr) {
      need(!is_on_host(given(allocation_at(memory))));
      need(release(memory) || release_graph_memory(memory));
    }
  });
}

cudaError_t cudaFreeHost(void* memory) {
  return attempt_locked([&] {
    forbid_unsafe_call();
    uncuda::checks::events().waited_for_device(device_hooks().current());
    need(
        memory == nullptr ||
        (is_on_host(given(allocation_at(memory))) && release(memory)));
  });
}

cudaError_t cudaHostRegister(void* memory, size_t bytes, unsigned flags) {
  return attempt_locked([&] {
    need(memory != nullptr && bytes != 0);
    given(add_registration(memory, bytes), cudaErrorHostMemoryAlreadyRegistered)
        .flags = flags;
  });
}

cudaError_t cudaHostUnregister(void* memory) {
  return attempt_locked([&] {
    const Allocation& it =
        given(allocation_at(memory), cudaErrorHostMemoryNotRegistered);
    need(
        it.origin == Origin::kRegistered && it.start == memory,
        cudaErrorHostMemoryNotRegistered);
    remove_allocation(it);
  });
}

// Any memory will do, since torch pins its own.
cudaError_t cudaHostGetDevicePointer(
    void** on_device, void* on_host, unsigned flags) {
  return attempt([&] {
    need(flags == 0);
    given(on_device) = on_host;
  });
}

cudaError_t cudaHostGetFlags(unsigned* flags, void* memory) {
  return attempt_locked([&] {
    const Allocation& it = given(allocation_at(memory));
    need(is_on_host(it));
    given(flags) = it.flags | cudaHostAllocMapped;
  });
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return attempt_locked([&] {
    set_if_wanted(free, free_on(device_hooks().current()));
    set_if_wanted(total, card_bytes());
  });
}

cudaError_t cudaPointerGetAttributes(
    cudaPointerAttributes* attributes, const void* address) {
  return attempt_locked([&] {
    cudaPointerAttributes& answer = given(attributes) = {};
    void* const same = const_cast<void*>(address);
    answer.device = cudaInvalidDeviceId;
    answer.hostPointer = same;
    if (const Allocation* it = allocation_at(address)) {
      answer.device = it->device;
      answer.devicePointer = same;
      answer.type = it->origin == Origin::kManaged ? cudaMemoryTypeManaged
                                                   : cudaMemoryTypeHost;
      if (!is_on_host(*it) && it->origin != Origin::kManaged) {
        answer.type = cudaMemoryTypeDevice;
        answer.hostPointer = nullptr;
      }
    } else if (address != nullptr && card_hooks().charge != nullptr) {
      tell_once(
          "cudaPointerGetAttributes cannot tell a tensor's memory from the "
          "host's, and takes both for the device's; ask the tensor");
      answer.type = cudaMemoryTypeDevice;
      answer.device = device_hooks().current();
      std::swap(answer.devicePointer, answer.hostPointer);
    }
  });
}

cudaError_t cudaMemPrefetchAsync_v2(
    const void* /*memory*/, size_t /*bytes*/, cudaMemLocation location,
    unsigned /*flags*/, cudaStream_t /*stream*/) {
  return attempt([&] { need_location(location); });
}

cudaError_t cudaMemPrefetchAsync(
    const void* memory, size_t bytes, int device, cudaStream_t stream) {
  return cudaMemPrefetchAsync_v2(memory, bytes, location_of(device), 0, stream);
}

cudaError_t cudaMemAdvise_v2(
    const void* /*memory*/, size_t /*bytes*/, cudaMemoryAdvise advice,
    cudaMemLocation location) {
  return attempt([&] {
    if (advice == cudaMemAdviseSetPreferredLocation ||
        advice >= cudaMemAdviseSetAccessedBy) {
      need_location(location);
    }
  });
}

cudaError_t cudaMemAdvise(
    const void* memory, size_t bytes, cudaMemoryAdvise advice, int device) {
  return cudaMemAdvise_v2(memory, bytes, advice, location_of(device));
}

cudaError_t cudaStreamAttachMemAsync(
    cudaStream_t /*stream*/, const volatile void* memory, size_t /*bytes*/,
    unsigned /*flags*/) {
  return require(memory != nullptr);
}
