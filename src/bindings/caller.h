// Decides from the Python stack whether a caller is shown CUDA. Needs the GIL.
#pragma once

#include <nanobind/nanobind.h>

namespace uncuda::bindings {

// `skipped_frames` innermost frames are not the caller's own.
bool caller_sees_cuda(int skipped_frames = 0);

// Whether anyone at all is shown CUDA.
bool cuda_is_reported();

void bind_caller(nanobind::module_& module);

}  // namespace uncuda::bindings
