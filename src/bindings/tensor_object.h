// The two views of Tensor.is_cuda.
#pragma once

#include <nanobind/nanobind.h>

namespace uncuda::bindings {

void bind_tensor_object(nanobind::module_& module);

}  // namespace uncuda::bindings
