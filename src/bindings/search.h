// Looks for many words at once, which Python's regular expressions do slowly.
#pragma once

#include <nanobind/nanobind.h>

namespace uncuda::bindings {

void bind_search(nanobind::module_& module);

}  // namespace uncuda::bindings
