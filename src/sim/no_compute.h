// A run without computing: an operator on small tensors runs, and any other
// only allocates its results. That holds on the host too, where models are
// built.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

namespace uncuda::sim {

// Whether a kernel of ours that loops over operators should leave them out.
bool skips_work_on(std::initializer_list<at::Tensor> hosts);
// For what such a kernel would have written.
void forget(const at::Tensor& host);

// Covers the operators that have a CPU kernel by then.
void start_skipping();
void stop_skipping();

// Whether a CUDA kernel with these arguments is left out.
bool skips_launch(const void* arguments, std::size_t bytes);

// The operators behind python/uncuda/_torch/values.py.
void register_value_kernels();

}  // namespace uncuda::sim
