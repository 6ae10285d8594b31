#include "kernels/runtime/streams.h"

#include <algorithm>

#include "kernels/runtime/calls.h"
#include "kernels/runtime/checking.h"

namespace uncuda::kernels {
namespace {

// A lower number comes first. Priorities are remembered, and change nothing.
constexpr int kGreatestPriority = -5;

using Streams = std::map<const void*, Stream>;

bool default_is_per_thread = false;

const void* key_of(cudaStream_t handle) {
  thread_local const char own = 0;
  if (is_legacy(handle)) {
    return nullptr;
  }
  return handle == nullptr || handle == cudaStreamPerThread
             ? static_cast<const void*>(&own)
             : handle;
}

}  // namespace

void make_default_stream_per_thread() {
  const auto lock = lock_runtime();
  default_is_per_thread = true;
}

bool is_legacy(cudaStream_t handle) {
  return handle == cudaStreamLegacy ||
         (handle == nullptr && !default_is_per_thread);
}

Stream& stream_of(cudaStream_t handle) {
  return lasting<Streams>()[key_of(handle)];
}

int device_of(cudaStream_t handle) {
  const int device = stream_of(handle).device;
  return device < 0 ? device_hooks().current() : device;
}

}  // namespace uncuda::kernels

using namespace uncuda::kernels;

// A handle is only a name, which nothing dereferences.
cudaError_t cudaStreamCreateWithPriority(
    cudaStream_t* stream, unsigned flags, int priority) {
  return attempt_locked([&] {
    need(flags <= cudaStreamNonBlocking);
    given(stream) = reinterpret_cast<cudaStream_t>(
        (std::uintptr_t{1} << 60) + (16 * new_id()));
    Stream& made = stream_of(*stream) = {flags, device_hooks().current()};
    made.attributes[cudaLaunchAttributePriority].priority =
        std::clamp(priority, kGreatestPriority, 0);
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return cudaStreamCreateWithPriority(stream, flags, 0);
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}

// A capture goes on pointing to its streams, so those are kept.
cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return attempt_locked([&] {
    if (!stream_of(stream).capture) {
      lasting<Streams>().erase(key_of(stream));
    }
  });
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  set_if_wanted(least, 0);
  set_if_wanted(greatest, kGreatestPriority);
  return cudaSuccess;
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int* priority) {
  return attempt_locked([&] {
    given(priority) =
        stream_of(stream).attributes[cudaLaunchAttributePriority].priority;
  });
}

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned* flags) {
  return attempt_locked([&] { given(flags) = stream_of(stream).flags; });
}

cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long* id) {
  return attempt_locked([&] { given(id) = stream_of(stream).id; });
}

cudaError_t cudaStreamGetDevice(cudaStream_t stream, int* device) {
  return attempt_locked([&] { given(device) = device_of(stream); });
}

cudaError_t cudaStreamSetAttribute(
    cudaStream_t stream, cudaLaunchAttributeID attribute,
    const cudaLaunchAttributeValue* value) {
  return attempt_locked(
      [&] { stream_of(stream).attributes[attribute] = given(value); });
}

cudaError_t cudaStreamGetAttribute(
    cudaStream_t stream, cudaLaunchAttributeID attribute,
    cudaLaunchAttributeValue* value) {
  return attempt_locked(
      [&] { given(value) = stream_of(stream).attributes[attribute]; });
}

cudaError_t cudaStreamCopyAttributes(cudaStream_t to, cudaStream_t from) {
  return attempt_locked(
      [&] { stream_of(to).attributes = stream_of(from).attributes; });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return after_waiting(attempt([&] {
    forbid_in_capture(stream);
    const Issuing issuing(stream);
    note_host_wait();
  }));
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return cudaStreamSynchronize(stream);
}

cudaError_t cudaLaunchHostFunc(
    cudaStream_t stream, cudaHostFn_t function, void* data) {
  cudaGraphNodeParams node = parameters_for(cudaGraphNodeTypeHost);
  node.host = {function, data, 0, nullptr};
  return attempt([&] { submit(stream, node); });
}

cudaError_t cudaLaunchHostFunc_v2(
    cudaStream_t stream, cudaHostFn_t function, void* data,
    unsigned /*way_to_wait*/) {
  return cudaLaunchHostFunc(stream, function, data);
}

cudaError_t cudaStreamAddCallback(
    cudaStream_t stream, cudaStreamCallback_t function, void* data,
    unsigned /*flags*/) {
  return attempt([&] {
    forbid_in_capture(stream);
    given(function)(stream, cudaStreamSynchronize(stream), data);
  });
}
