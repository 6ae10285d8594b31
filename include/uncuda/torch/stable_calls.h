// The CUDA calls of torch's stable ABI, which a CPU build of torch lacks and a
// CUDA build would make on a real GPU. Part of connect.cpp.
#pragma once

#include <c10/core/DeviceGuard.h>
#include <c10/core/StreamGuard.h>
#include <uncuda/cuda/parts/errors.h>

#include <cstdio>
#include <cstring>

namespace uncuda::stable {

// Returns an AOTITorchError.
template <typename Body>
std::int32_t attempt(Body body) {
  try {
    body();
    return 0;
  } catch (const c10::Error& error) {
    std::fprintf(stderr, "%s\n", error.what_without_backtrace());
    return 1;
  }
}

inline c10::Device device(std::int32_t index) {
  return {c10::kPrivateUse1, static_cast<c10::DeviceIndex>(index)};
}

inline const c10::impl::DeviceGuardImplInterface& devices() {
  return *c10::impl::getDeviceGuardImpl(c10::kPrivateUse1);
}

// A stream's handle is its number.
inline void* handle_of(c10::Stream stream) {
  return reinterpret_cast<void*>(stream.id());
}

inline c10::Stream stream_of(void* handle, std::int32_t index) {
  return c10::Stream(
      c10::Stream::UNSAFE, devices().getStream(device(index)).device(),
      reinterpret_cast<c10::StreamId>(handle));
}

// Weak, since each object of an extension may have them.
#define UNCUDA_STABLE_CALL \
  extern "C" __attribute__((weak, visibility("hidden")))

UNCUDA_STABLE_CALL std::int32_t aoti_torch_get_current_cuda_stream(
    std::int32_t index, void** stream) {
  return attempt(
      [&] { *stream = handle_of(devices().getStream(device(index))); });
}

UNCUDA_STABLE_CALL std::int32_t torch_set_current_cuda_stream(
    void* stream, std::int32_t index) {
  return attempt([&] { devices().exchangeStream(stream_of(stream, index)); });
}

UNCUDA_STABLE_CALL std::int32_t torch_get_cuda_stream_from_pool(
    bool /*is_urgent*/, std::int32_t index, void** stream) {
  return attempt(
      [&] { *stream = handle_of(devices().getNewStream(device(index))); });
}

UNCUDA_STABLE_CALL std::int32_t torch_cuda_stream_synchronize(
    void* stream, std::int32_t index) {
  return attempt([&] { stream_of(stream, index).synchronize(); });
}

UNCUDA_STABLE_CALL std::int32_t torch_stream_native_handle(
    c10::Stream* stream, void** handle) {
  *handle = handle_of(*stream);
  return 0;
}

UNCUDA_STABLE_CALL std::int32_t aoti_torch_create_cuda_guard(
    std::int32_t index, c10::DeviceGuard** guard) {
  return attempt([&] { *guard = new c10::DeviceGuard(device(index)); });
}

UNCUDA_STABLE_CALL std::int32_t aoti_torch_cuda_guard_set_index(
    c10::DeviceGuard* guard, std::int32_t index) {
  return attempt([&] { guard->reset_device(device(index)); });
}

UNCUDA_STABLE_CALL std::int32_t aoti_torch_delete_cuda_guard(
    c10::DeviceGuard* guard) {
  delete guard;
  return 0;
}

UNCUDA_STABLE_CALL std::int32_t aoti_torch_create_cuda_stream_guard(
    void* stream, std::int32_t index, c10::StreamGuard** guard) {
  return attempt(
      [&] { *guard = new c10::StreamGuard(stream_of(stream, index)); });
}

UNCUDA_STABLE_CALL std::int32_t aoti_torch_delete_cuda_stream_guard(
    c10::StreamGuard* guard) {
  delete guard;
  return 0;
}

UNCUDA_STABLE_CALL std::int32_t torch_c10_cuda_check_msg(
    std::int32_t code, const char* /*file*/, const char* /*function*/,
    std::uint32_t /*line*/, bool /*with_assertions*/, char** message) {
  *message = nullptr;
  if (const auto error = static_cast<cudaError_t>(code); error != cudaSuccess) {
    (void)cudaGetLastError();
    const std::string text = c10::str(
        "CUDA error: ", cudaGetErrorString(error),
        kernels::error_details(error));
    *message = strdup(text.c_str());
  }
  return 0;
}

UNCUDA_STABLE_CALL void torch_c10_cuda_free_error_msg(char* message) {
  std::free(message);
}

}  // namespace uncuda::stable
