// The statements of a kernel, as far as they can be told without types.
#pragma once

#include <optional>

#include "kernels/translator/tokens.h"

namespace uncuda::kernels {

struct Declarator {
  // The part that the declaration's declarators share.
  Range type;
  // From its own `*` or name to the end of its initialiser.
  Range own;
  Index name = 0;
  // After the `=`. Empty if there is none.
  Range value = {};
  bool is_reference = false;
};

// Empty if the tokens are not a declaration of variables.
std::vector<Declarator> declarators_of(const Tokens& tokens, Range statement);

// The parts between commas, outside brackets and templates' arguments.
std::vector<Range> parameters_of(const Tokens& tokens, Range list);

struct Statement {
  enum Kind { kSimple, kBlock, kIf, kFor, kWhile, kDo, kSwitch };

  Kind kind = kSimple;
  Range whole;
  // Inside the parentheses; for a simple one, all but the semicolon.
  Range head = {};
  std::vector<Statement> children = {};
};

// Nothing if they are malformed or nested too deeply.
std::optional<std::vector<Statement>> parse_statements(
    const Tokens& tokens, Range range);

}  // namespace uncuda::kernels
