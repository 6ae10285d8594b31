// Turns Triton's IR into C++ that runs on tiles.h.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace uncuda::triton {

// Its text names an operation or a type.
struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Parameter {
  // As the IR spells it, or "ptr".
  std::string type;
  // Whether the kernel may write where it points.
  bool is_written = false;
};

struct Translation {
  // It defines the `tiles::Kernel` whose name is `uncuda_kernel`.
  std::string text;
  std::vector<Parameter> parameters;
  // Whether it has PTX or calls CUDA's maths, and so is a CUDA source.
  bool is_cuda = false;
  // Whether it may write to an address that it did not get as a pointer.
  bool writes_anywhere = false;
};

// Takes a module in MLIR's generic form, after the passes that remove block
// pointers and tensor descriptors. Throws `Unsupported`.
// A watched kernel has each of its accesses checked.
Translation translate(std::string_view module, bool is_watched = false);

}  // namespace uncuda::triton
