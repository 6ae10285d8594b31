// Splits the text of an `asm` statement into PTX's statements.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace uncuda::kernels::ptx {

// Without white space or brackets. A vector has several terms.
struct Operand {
  std::vector<std::string> terms;
  // What follows a `|`.
  std::string second = {};
  // The byte or half that a video instruction names, as in `%1.b2`.
  unsigned part_from = 0;
  unsigned part_bits = 32;
};

struct Statement {
  enum Kind { kInstruction, kDirective, kLabel, kOpen, kClose };

  Kind kind = kInstruction;
  // The opcode with its modifiers, the label, or the whole directive.
  std::string name = {};
  // What follows `@`.
  std::string guard = {};
  std::vector<Operand> operands = {};
};

// Any text is accepted. What is not PTX comes out as unknown instructions.
std::vector<Statement> parse(std::string_view text);

// The parts that are not empty.
std::vector<std::string_view> split(
    std::string_view text, std::string_view separators);

}  // namespace uncuda::kernels::ptx
