// A run without computing: an operator on small tensors runs, and any other
// only allocates its results. That holds on the host too, where models are
// built.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

namespace uncuda::sim {

// Takes the place of the kernel for `host_key`, on host tensors.
void compute_or_skip(
    const c10::OperatorHandle& op, c10::DispatchKey host_key,
    c10::Stack& stack);

// Whether a kernel of ours that loops over operators should leave them out.
bool skips_work_on(std::initializer_list<at::Tensor> hosts);
// For what such a kernel would have written.
void forget(const at::Tensor& host);

// Told, in words, of each unknown value that steers the program, and of each
// large operator that had to be computed.
struct Listener {
  void (*assumed)(const char* assumption);
  void (*computed)(const char* name);
};
// Covers the operators that have a CPU kernel by then.
void start_skipping(const Listener& listener);
void stop_skipping();

// Whether a CUDA kernel with these arguments is left out.
bool skips_launch(const void* arguments, std::size_t bytes);

// The operators behind python/uncuda/_torch/values.py.
void register_value_kernels();

}  // namespace uncuda::sim
