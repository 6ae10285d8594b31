// The instructions of PTX that can run, each with its meaning in C++.
#pragma once

#include <span>
#include <string_view>

namespace uncuda::kernels::ptx {

struct Type {
  std::string_view name;
  // i, f, h: an integer, a float or double, a 16-bit float. I, H, E: several
  // integers, floats or 8-bit floats in one register. p: a predicate. q: 128
  // bits. t: tf32. m: what only matrices hold.
  char kind;
  // Of one element.
  std::string_view spelling;
  unsigned bits;
  unsigned elements = 1;
};

struct Form {
  // The opcode, and then its modifiers in any order. `a|b` needs one of the
  // two, and `?a|b` allows each.
  std::string_view words;
  // For each type that the instruction names, the kinds that it may have.
  std::string_view kinds;
  // A statement; or `=` and the value of operand 0, for each of its elements.
  // It has as many operands as it mentions, unless it is empty.
  //   @name       a name in <parts/ptx/*.h>
  //   $D, $S, $T  the first type, the second, and the last
  //   $M, $V      the modifiers, and the length of the vector
  //   $R, $A, $B  the opcode, and the first two modifiers that it needs
  //   $I, $Q      the number of the element, and the operand after a `|`
  //   $1          operand 1, as a $T
  //   $1d, $1s    as a $D, or an $S
  //   $1u, $1l    as an unsigned of 32 bits, or of 64
  //   $1p, $1a    as a predicate, or an address
  //   $1v, $P     the selected part of operand 1, and where that of 0 lies
  //   $1r         its registers, with commas between them
  std::string_view meaning;
};

std::span<const Type> types();
// The first that fits applies.
std::span<const Form> forms();
// The value of a special register, such as `laneid`; or nothing.
std::string_view special_register(std::string_view name);

}  // namespace uncuda::kernels::ptx
