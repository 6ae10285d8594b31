// Python access to device translation, its hooks and its counters.
#pragma once

#include <nanobind/nanobind.h>

namespace uncuda::bindings {

void bind_redirect(nanobind::module_& module);

}  // namespace uncuda::bindings
