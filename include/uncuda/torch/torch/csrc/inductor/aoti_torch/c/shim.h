// The stable ABI names CUDA in a string, which the translator does not see.
#pragma once
#pragma GCC system_header

#include_next <torch/csrc/inductor/aoti_torch/c/shim.h>

#include <cstring>

namespace uncuda::stable {

inline const char* dispatch_key(const char* name) {
  return std::strcmp(name, "CUDA") == 0 ? "PrivateUse1" : name;
}

}  // namespace uncuda::stable

#define aoti_torch_library_init_impl(space, key, ...) \
  aoti_torch_library_init_impl(                       \
      space, ::uncuda::stable::dispatch_key(key), __VA_ARGS__)

// torch declares it only under USE_CUDA. stable_calls.h defines it.
extern "C" AOTITorchError aoti_torch_get_current_cuda_stream(
    int32_t device, void** stream);
