// Tells the checks which lines of Python are running.
#pragma once

#include <nanobind/nanobind.h>

namespace uncuda::bindings {

void bind_lines(nanobind::module_& module);

}  // namespace uncuda::bindings
