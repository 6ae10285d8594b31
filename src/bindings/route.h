// The callable behind each redirected Python function.
#pragma once

#include <nanobind/nanobind.h>

namespace uncuda::bindings {

void bind_route(nanobind::module_& module);

}  // namespace uncuda::bindings
