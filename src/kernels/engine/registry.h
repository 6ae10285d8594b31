// What the engine's launches and the runtime's calls need of each other.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "kernels/engine/compiled.h"

namespace uncuda::kernels {

extern "C" void uncuda_register_kernel(
    const void* stub, const CompiledKernel* kernel);
// By the address of its host stub. Null if clang has not compiled it.
const CompiledKernel* find_kernel(const void* stub);
// As `start`.
int launch_compiled(
    const CompiledKernel& kernel, dim3 grid, dim3 block, void** arguments,
    std::size_t shared_bytes);

// The same, with each access checked.
int launch_watched(
    const WatchedKernel& kernel, dim3 grid, dim3 block, void** arguments,
    std::size_t shared_bytes);

// Unless it is so, a launch runs at once, whatever its stream.
bool is_capture_open();

// Room for any kernel's arguments.
class AlignedBytes {
 public:
  explicit AlignedBytes(std::size_t bytes)
      : lines_((bytes / sizeof(Line)) + 1) {}

  std::byte* data() {
    return reinterpret_cast<std::byte*>(lines_.data());
  }

 private:
  struct alignas(128) Line {
    std::array<std::byte, 128> bytes;
  };
  std::vector<Line> lines_;
};

}  // namespace uncuda::kernels
