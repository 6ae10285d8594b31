// The work that a grid's threads put in streams. It runs once the grid has
// ended, in the order in which it was given, which suits every stream.
#pragma once

#include <uncuda/kernels/engine.h>

#include <array>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

namespace uncuda::kernels {

class Children {
 public:
  // It stops a recursion that has no end. Tail launches do not count.
  static constexpr unsigned kDeepest = 1024;

  // In a kernel, that of its grid.
  static Children*& current();

  Children();

  // Work for the tail comes after all the rest, and after what that launches.
  void add(std::function<void()> work, bool is_for_tail);
  // The last error of the thread that `blockIdx` and `threadIdx` name.
  int& last_error();

  // The first block that has launched deeper than is allowed, if any has.
  std::optional<uint3> too_deep_in() const {
    return too_deep_in_;
  }
  // For when the grid has ended. If it is itself a child, this returns at once,
  // and its work is run next, so that a long chain needs no deep stack.
  void run();

 private:
  // How many grids it is nested in.
  unsigned depth_;
  std::optional<uint3> too_deep_in_;
  std::mutex mutex_;
  std::vector<std::function<void()>> ordinary_, for_tail_;
  std::map<std::array<unsigned, 6>, int> errors_;
};

}  // namespace uncuda::kernels
