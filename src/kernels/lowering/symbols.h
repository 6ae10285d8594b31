// The names that device code has, and those that it calls.
#pragma once

#include <string>
#include <string_view>

#include "kernels/lowering/ir.h"

namespace uncuda::lowering {

// As the source has it, without parameters.
std::string readable(std::string_view symbol);

// clang names a kernel's stub on the host `__device_stub__NAME`. nvcc's has the
// kernel's own name, as a file that another compiler built expects.
std::string without_stub_prefix(std::string_view symbol);

// Whether the C or C++ library, or the engine, defines it.
bool is_in_host_library(std::string_view symbol);

// Whether it is a device function that another file must define.
bool is_in_another_file(Value function);

// Its definition, whatever `set_visibility` has named it, or null.
Value find_kernel(Module device, const std::string& symbol);

// Device code is private to its file. If `is_relocatable` other files' device
// code may use it, with functions named apart from the host's of that name.
void set_visibility(Module device, bool is_relocatable);

// For code that is not relocatable: throws if it calls into another file.
void refuse_calls_elsewhere(Module device);

}  // namespace uncuda::lowering
