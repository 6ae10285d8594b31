// Reports each translation to a Python callback, for the DEBUG log.
#pragma once

#include <nanobind/nanobind.h>

#include <string>

namespace uncuda::bindings {

// Does nothing unless a callback is set. Needs the GIL.
void trace(const std::string& what);

void bind_trace(nanobind::module_& module);

}  // namespace uncuda::bindings
