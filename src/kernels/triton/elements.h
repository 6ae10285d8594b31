// How the types and the elementwise operations of Triton's IR are spelled with
// tile_elements.h.
//
// In a formula, `$0` is an operand's value and `#0` its bits. They differ for a
// narrow float. A formula with `#` gives bits, and any other a value.
#pragma once

#include <optional>

#include "kernels/triton/ir.h"

namespace uncuda::triton {

using Words = std::vector<std::string>;

struct Element {
  std::string name;
  // The C++ type that holds it.
  std::string holder;
  int bytes;
  // For a narrow float, what encodes it.
  std::string format = {};

  bool is_float() const {
    return name[0] != 'i';
  }
};

// Throws `Unsupported`.
const Element& element_named(std::string_view name);

// The formulas that addresses and masks are taken apart at.
inline constexpr const char* kSum = "$0 + $1";
inline constexpr const char* kDifference = "$0 - $1";
inline constexpr const char* kProduct = "$0 * $1";
inline constexpr const char* kExtended = "as_signed($0)";
inline constexpr const char* kBoth = "$0 & $1";
inline constexpr const char* kBelow = "as_signed($0) < as_signed($1)";
inline constexpr const char* kAtMost = "as_signed($0) <= as_signed($1)";
inline constexpr const char* kAbove = "as_signed($0) > as_signed($1)";
inline constexpr const char* kAtLeast = "as_signed($0) >= as_signed($1)";
// Converts between floats, or drops an integer's high bits.
inline constexpr const char* kSame = "$0";
inline constexpr const char* kChoice = "#0 ? #1 : #2";

// Nothing if the operation is not elementwise. One that begins with `::` calls
// a function of CUDA's headers.
std::optional<std::string> formula_of(const Operation& operation);
// By its name in libdevice, without `__nv_`.
std::string formula_of_function(std::string name, std::size_t operands);
// How an atomic operation makes the new value from the old and its operand.
std::string formula_of_atomic(const Operation& operation);

struct Operand {
  std::string text;
  const Element* element;
};
std::string spell(
    std::string_view formula, const Element& result,
    const std::vector<Operand>& operands);

// An `arith.constant`, all of whose elements must be the same.
std::string spell_constant(const Operation& constant);
std::string spell_string(std::string_view text);
std::string joined(const Words& words, const char* between = ", ");

}  // namespace uncuda::triton
