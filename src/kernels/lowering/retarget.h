// Makes a module for NVPTX into one for this CPU.
#pragma once

#include <array>

#include "kernels/lowering/ir.h"

namespace uncuda::lowering {

// The engine's thread-local variables.
inline constexpr std::array kIndexNames{
    "threadIdx", "blockIdx", "blockDim", "gridDim"};

// This CPU, for a host module's triple.
Machine machine_for(Module host);

// All memory goes into one address space, where `__shared__` is thread-local.
void retarget(Module device, Module host, Machine machine);

// Lets a function use all that the CPU has.
void tune(Value function, Machine machine);

Value add_shared(Module module, Type type, unsigned alignment);

bool is_index(Value global);
bool is_shared(Value global);
// Whether our headers have it, where a GPU would need no shared memory.
bool is_scratch(Value shared);

// What it needs a GPU for, or nothing.
std::string gpu_code_in(Value instruction);

// Throws if the code still needs a GPU, as inline PTX does.
void refuse_gpu_code(Module device);

}  // namespace uncuda::lowering
