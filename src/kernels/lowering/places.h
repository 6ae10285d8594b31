// The lines of the source that instructions come from.
#pragma once

#include "kernels/lowering/ir.h"

namespace uncuda::lowering {

// "file:line", outside the headers of CUDA, torch and C++ if it can be. Empty
// if it is not known.
std::string place_of(Value instruction);

// Whether it is part of `atomicAdd` or its kin, which order nothing on a GPU.
bool is_in_plain_atomic(Value instruction);

}  // namespace uncuda::lowering
