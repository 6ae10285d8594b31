// What the runtime's calls tell the checks, and what they refuse under them.
#pragma once

#include <uncuda/checks/events.h>
#include <uncuda/cuda/parts/graph_types.h>

#include <optional>

namespace uncuda::kernels {

checks::Stream checked_stream(cudaStream_t handle);

// While one exists, this thread's work is that stream's. The outermost counts.
class Issuing {
 public:
  explicit Issuing(cudaStream_t stream);
  Issuing(const Issuing&) = delete;
  Issuing& operator=(const Issuing&) = delete;
  ~Issuing();

 private:
  bool is_outermost_;
};

// The host waits for that stream.
void note_host_wait();

// For the two sides of a copy, or a fill. A side's `ptr` is its first byte.
// Throws if one runs over the end of its allocation.
void note_transfer(
    const char* name, cudaExtent extent, const cudaPitchedPtr& to,
    const cudaPitchedPtr& from = {});

// The most that a launch may have. Only `--strict` goes by the launch bounds.
unsigned most_threads_of(const void* kernel);

inline constexpr const char* kTooMuchShared =
    "more shared memory than cudaFuncSetAttribute has allowed, or the card has";
// Says so on stderr too, since a program may not look at the result.
[[noreturn]] void refuse_launch(const void* kernel, const char* excess);

// Runs the kernel's watched form, if this launch needs that, and gives the
// result of `start`. Throws if it exceeds the kernel's launch bounds, or if its
// static and dynamic shared memory together exceed `most_shared`.
std::optional<int> launch_with_checks(
    const cudaKernelNodeParamsV2& launch, bool is_cooperative,
    std::size_t most_shared);

}  // namespace uncuda::kernels
