// The functions and classes of a file, and which of them make threads wait.
#pragma once

#include <set>

#include "kernels/translator/tokens.h"

namespace uncuda::kernels {

// Anything at namespace scope.
struct Definition {
  Range whole;
  // Inside the braces and parentheses, if it has them.
  Range body = {};
  Range parameters = {};
  bool has_body = false;
  bool is_kernel = false;
  // Its own, and those of a class's functions.
  std::vector<std::string_view> names = {};
};

struct Outline {
  explicit Outline(const Tokens& tokens);

  // Adds to `waiting`, given the definitions that wait of their own accord.
  void find_waiting(const Tokens& tokens, const std::set<Index>& known);

  std::vector<Definition> definitions;
  // Names whose use may make a thread wait for others. Going by name alone
  // errs towards too many, which only costs time.
  std::set<std::string_view> waiting;
  bool has_kernels = false;
  // Whether anything but a kernel's body reads `threadIdx` or `blockIdx`.
  bool shares_indices = false;
};

}  // namespace uncuda::kernels
