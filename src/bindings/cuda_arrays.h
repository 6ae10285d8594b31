// Lets torch.as_tensor and its like take an object that has
// `__cuda_array_interface__`, which torch would hand to the real CUDA.
#pragma once

#include <nanobind/nanobind.h>

namespace uncuda::bindings {

void bind_cuda_arrays(nanobind::module_& module);

}  // namespace uncuda::bindings
