#include "kernels/runtime/calls.h"

#include <cstdio>
#include <set>
#include <string>

namespace uncuda::kernels {

void need(bool holds, cudaError_t otherwise) {
  if (!holds) {
    throw Failure{otherwise};
  }
}

void need_success(int error) {
  need(error == 0, static_cast<cudaError_t>(error));
}

void need_device(int device) {
  need(device >= 0 && device < device_hooks().count(), cudaErrorInvalidDevice);
}

void tell_unsupported(const char* feature, const char* advice) {
  tell_once(std::string(feature) + " cannot run on the virtual GPU; " + advice);
}

void tell_once(const std::string& text) {
  struct Told : std::set<std::string> {};
  if (const auto lock = lock_runtime(); lasting<Told>().insert(text).second) {
    std::fprintf(stderr, "uncuda: %s\n", text.c_str());
  }
}

void unsupported(const char* feature, const char* advice) {
  tell_unsupported(feature, advice);
  throw Failure{cudaErrorNotSupported};
}

cudaError_t attempt(void (*body)(const void*), const void* closure) {
  try {
    body(closure);
    return cudaSuccess;
  } catch (const Failure& failure) {
    return fail(failure.error);
  }
}

std::unique_lock<std::recursive_mutex> lock_runtime() {
  return std::unique_lock(lasting<std::recursive_mutex>());
}

}  // namespace uncuda::kernels
