// How a library puts its work in a stream. It compiles as C++17.
#pragma once

#include <functional>

namespace uncuda::kernels {

// Runs `work` now, or records it if the stream is being captured. It may then
// run many times and much later, so it must own copies of the host's values.
// Returns a cudaError_t.
int enqueue(const void* stream, std::function<void()> work);

}  // namespace uncuda::kernels
