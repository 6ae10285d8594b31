// Makes each kernel one function, as far as it can be.
#pragma once

#include <string>

#include "kernels/engine/compiled.h"
#include "kernels/lowering/ir.h"

namespace uncuda::lowering {

struct Entry {
  // The kernel's mangled name.
  std::string symbol;
  // `void(const void* arguments)`, which runs one thread.
  Value function = nullptr;
  std::vector<kernels::CompiledKernel::Parameter> parameters = {};
  std::uint32_t argument_bytes = 0;
};

// Gives each kernel an entry, into which all that waits
// or reads `threadIdx` is inlined, unless it is recursive or behind a pointer.
// The entry loads each index once, at its start, and has no `switch`.
std::vector<Entry> flatten(
    Module device, const std::vector<std::string>& kernels, Machine machine);

// Restores that, for an entry to which loads of indices have been added.
void load_indices_once(Value function);

// Has `flatten` inline it wherever it can.
void inline_always(Value function);

// For a load of one whole index, its number: 0 to 2 for `threadIdx`, and so on
// in the order of `kIndexNames`.
std::optional<unsigned> index_read_by(Value instruction);

}  // namespace uncuda::lowering
