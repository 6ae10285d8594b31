// The definitions at namespace scope.
#pragma once

#include "kernels/translator/tokens.h"

namespace uncuda::kernels {

struct Definition {
  Range whole;
  // Inside the braces and parentheses, if it has them.
  Range body = {};
  Range parameters = {};
  bool has_body = false;
  bool is_kernel = false;
};

std::vector<Definition> outline(const Tokens& tokens);

// Whether the innermost function around this token, among those that say where
// they run, is for the device alone.
bool is_in_device_code(const Tokens& tokens, Index at);

}  // namespace uncuda::kernels
