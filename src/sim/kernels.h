// Registration of the device's kernels, which lasts until the process ends.
#pragma once

#include <torch/library.h>

namespace uncuda::sim {

// Registers kernels of `aten`, or of another namespace, for one dispatch key.
torch::Library& library_for(
    c10::DispatchKey key, const std::string& name = "aten");

// For an operator that is written in terms of other operators, so that autograd
// follows those.
template <typename Function>
void register_composite(const char* name, Function function) {
  library_for(c10::DispatchKey::PrivateUse1).impl(name, function);
  library_for(c10::DispatchKey::AutogradPrivateUse1).impl(name, function);
}

void register_native_kernels();
void register_attention_kernels();

// Returns false, and does nothing, unless the operator has a simple signature.
bool register_plain_kernel(
    const c10::OperatorHandle& op, const std::string& name);

// Whether dense host tensors reach a kernel that does the work itself.
bool computes_on_host(const c10::OperatorHandle& op);

// Every operator that has a CPU kernel, and none of the above.
void register_host_kernels();

// For another library's operator, so that only its results are charged.
void register_host_kernel(const std::string& name);

// CUDA's rules for `aten`, and for other libraries' operators loaded so far.
void register_autocast();
void register_library_autocast();

}  // namespace uncuda::sim
