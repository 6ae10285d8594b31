// How the runtime's calls fail. Inside them a failure is an exception.
#pragma once

#include <uncuda/cuda/parts/errors.h>
#include <uncuda/cuda/parts/flags.h>

#include <exception>
#include <mutex>
#include <span>
#include <string>

namespace uncuda::kernels {

struct Failure : std::exception {
  explicit Failure(cudaError_t error) : error(error) {}

  cudaError_t error;
};

void need(bool holds, cudaError_t otherwise = cudaErrorInvalidValue);
// For the result of another call.
void need_success(int error);
void need_device(int device);
// On stderr, once for each feature.
void tell_unsupported(const char* feature, const char* advice);
// On stderr, unless the process has said it before.
void tell_once(const std::string& text);
// Says so on stderr too, since a program may not look at the result.
[[noreturn]] void unsupported(const char* feature, const char* advice);

template <typename T>
T& given(T* pointer, cudaError_t otherwise = cudaErrorInvalidValue) {
  need(pointer != nullptr, otherwise);
  return *pointer;
}

template <typename T>
std::span<T> given(T* first, std::size_t count) {
  need(first != nullptr || count == 0);
  return {first, count};
}

template <typename T, typename Value>
void set_if_wanted(T* to, const Value& value) {
  if (to != nullptr) {
    *to = value;
  }
}

// The result of a call whose body this is.
cudaError_t attempt(void (*body)(const void*), const void* closure);
template <typename Body>
cudaError_t attempt(const Body& body) {
  return attempt(
      [](const void* it) { (*static_cast<const Body*>(it))(); }, &body);
}

// Guards all that the runtime remembers. No work may run under it.
std::unique_lock<std::recursive_mutex> lock_runtime();

// `attempt`, under the lock.
template <typename Body>
cudaError_t attempt_locked(const Body& body) {
  const auto lock = lock_runtime();
  return attempt(body);
}

// Never destroyed, since programs call the runtime from static destructors.
template <typename T>
T& lasting() {
  static auto* const it = new T;
  return *it;
}

}  // namespace uncuda::kernels
