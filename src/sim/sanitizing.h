// Tells `src/checks` what torch's operators do with memory.
#pragma once

#include "sim/checking.h"

namespace uncuda::sim {

Checker& sanitizing_checker();

// For work that is no operator's CPU kernel. It is in the current stream of the
// first tensor's device.
void note_work(const char* name, at::TensorList read, at::TensorList written);

// `record_stream`.
void note_loan(const void* data);

// `_uncuda::note_work`, for Python.
void register_check_kernels();

}  // namespace uncuda::sim
