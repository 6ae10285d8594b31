// Decides from the Python stack whether a caller is shown CUDA. Needs the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>

namespace uncuda::bindings {

// A function that knows the real device is told the truth about what a device
// is, but still that CUDA is there.
enum class Question : std::uint8_t { kAvailability, kDeviceName, kIsCuda };

// `skipped_frames` innermost frames are not the caller's own.
bool caller_sees_cuda(
    int skipped_frames = 0, Question question = Question::kAvailability);

// Whether anyone at all is shown CUDA.
bool cuda_is_reported();

void bind_caller(nanobind::module_& module);

}  // namespace uncuda::bindings
