// `uncuda-doctor`: the doctor without Python, and each probe's process.
#pragma once

#include "probe/text.h"

namespace uncuda::probe {

// Takes the arguments after the program's name, and returns its exit status.
int run_program(const Names& arguments);

}  // namespace uncuda::probe
