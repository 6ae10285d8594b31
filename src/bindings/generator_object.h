// Lets torch.Generator take CUDA strings where rebinding is not available.
#pragma once

#include <nanobind/nanobind.h>

namespace uncuda::bindings {

void bind_generator_object(nanobind::module_& module);

}  // namespace uncuda::bindings
