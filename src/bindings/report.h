// Records the virtual device's memory for `run --report`, and reads it back.
#pragma once

#include <nanobind/nanobind.h>

namespace uncuda::bindings {

void bind_report(nanobind::module_& module);

}  // namespace uncuda::bindings
