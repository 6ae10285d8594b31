// Leaves kernels to be compiled at their first launch. A library may make
// hundreds of instances of a template, of which a program launches a few.
#pragma once

#include "kernels/lowering/ir.h"

namespace uncuda::lowering {

// Takes out of `kernels` those that are worth leaving, and describes them to
// the engine, which has each compiled from the kept `file`. Each ends up in a
// library of its own, so it must share no variable and no address with the rest
// of its file. One that may yet prove to be an error is not left either.
void defer_kernels(
    Module device, std::vector<std::string>& kernels, Value file);

}  // namespace uncuda::lowering
