#include "kernels/triton/elements.h"

#include <algorithm>
#include <array>

namespace uncuda::triton {
namespace {

const std::map<std::string_view, std::string_view> kFormulas{
    {"arith.addi", kSum},
    {"arith.subi", kDifference},
    {"arith.muli", kProduct},
    {"arith.divsi", "quotient(as_signed($0), as_signed($1))"},
    {"arith.divui", "quotient(as_unsigned($0), as_unsigned($1))"},
    {"arith.remsi", "rest(as_signed($0), as_signed($1))"},
    {"arith.remui", "rest(as_unsigned($0), as_unsigned($1))"},
    {"arith.andi", kBoth},
    {"arith.ori", "$0 | $1"},
    {"arith.xori", "$0 ^ $1"},
    {"arith.shli", "shift_left(as_unsigned($0), as_unsigned($1))"},
    {"arith.shrsi", "shift_right(as_signed($0), as_unsigned($1))"},
    {"arith.shrui", "shift_right(as_unsigned($0), as_unsigned($1))"},
    {"arith.minsi", "least(as_signed($0), as_signed($1))"},
    {"arith.minui", "least(as_unsigned($0), as_unsigned($1))"},
    {"arith.maxsi", "most(as_signed($0), as_signed($1))"},
    {"arith.maxui", "most(as_unsigned($0), as_unsigned($1))"},
    {"math.absi", "as_signed($0) < 0 ? -$0 : $0"},
    {"tt.mulhiui", "high_product(as_unsigned($0), as_unsigned($1))"},

    {"arith.addf", kSum},
    {"arith.subf", kDifference},
    {"arith.mulf", kProduct},
    {"arith.divf", "$0 / $1"},
    {"tt.precise_divf", "$0 / $1"},
    {"tt.approx_divf", "$0 / $1"},
    {"arith.negf", "-$0"},
    {"arith.minnumf", "least_number($0, $1)"},
    {"arith.maxnumf", "most_number($0, $1)"},
    {"arith.minimumf", "least_or_nan($0, $1)"},
    {"arith.maximumf", "most_or_nan($0, $1)"},

    {"arith.select", kChoice},
    {"arith.extsi", kExtended},
    {"arith.extui", "as_unsigned($0)"},
    {"arith.trunci", kSame},
    {"arith.extf", kSame},
    {"arith.truncf", kSame},
    {"tt.int_to_ptr", kExtended},
    {"tt.ptr_to_int", kExtended},
};

// The C library's functions, which libdevice has too.
const std::map<std::string_view, std::string_view> kFunctions{
    {"arith.remf", "fmod"},      {"math.absf", "fabs"},
    {"math.ceil", "ceil"},       {"math.cos", "cos"},
    {"math.erf", "erf"},         {"math.exp", "exp"},
    {"math.exp2", "exp2"},       {"math.floor", "floor"},
    {"math.fma", "fma"},         {"math.log", "log"},
    {"math.log2", "log2"},       {"math.rsqrt", "rsqrt"},
    {"math.sin", "sin"},         {"math.sqrt", "sqrt"},
    {"tt.precise_sqrt", "sqrt"},
};

// By their predicates' numbers.
constexpr std::array kIntegerComparisons{
    "$0 == $1",
    "$0 != $1",
    kBelow,
    kAtMost,
    kAbove,
    kAtLeast,
    "as_unsigned($0) < as_unsigned($1)",
    "as_unsigned($0) <= as_unsigned($1)",
    "as_unsigned($0) > as_unsigned($1)",
    "as_unsigned($0) >= as_unsigned($1)"};
constexpr std::array kFloatComparisons{
    "0",
    "$0 == $1",
    "$0 > $1",
    "$0 >= $1",
    "$0 < $1",
    "$0 <= $1",
    "($0 < $1) | ($0 > $1)",
    "($0 == $0) & ($1 == $1)",
    "!(($0 < $1) | ($0 > $1))",
    "!($0 <= $1)",
    "!($0 < $1)",
    "!($0 >= $1)",
    "!($0 > $1)",
    "$0 != $1",
    "($0 != $0) | ($1 != $1)",
    "1"};

std::string formula_of_conversion(
    const Operation& operation, const Element& to) {
  const std::string& name = operation.name;
  if (name == "arith.sitofp" || name == "arith.uitofp") {
    // Of the narrow floats, only bfloat16 has integers that float32 would
    // round.
    const std::string real = to.name == "bf16"   ? "F64"
                             : to.format.empty() ? to.holder
                                                 : "F32";
    return real +
           (name == "arith.sitofp" ? "(as_signed($0))" : "(as_unsigned($0))");
  }
  if (name == "arith.fptosi" || name == "arith.fptoui") {
    return (name == "arith.fptosi" ? "to_integer<I" : "to_integer<U") +
           to.holder.substr(1) + ">($0)";
  }
  if (name == "tt.bitcast" || name == "arith.bitcast") {
    return operation.type().pointee_bytes != 0
               ? kExtended
               : "copy_bits<" + to.holder + ">(#0)";
  }
  if (name != "tt.fp_to_fp") {
    return "";
  }
  if (!operation.attributes.contains("rounding") ||
      operation.number("rounding") != 0) {
    return kSame;
  }
  const char* single = operation.operands.at(0)->type.element == "f64"
                           ? "towards_zero($0)"
                           : "$0";
  return to.format.empty() ? single
                           : "towards_zero<" + to.format + ">(" + single + ")";
}

}  // namespace

const Element& element_named(std::string_view name) {
  static const std::vector<Element> kElements{
      {"i1", "U8", 1},
      {"i8", "I8", 1},
      {"i16", "I16", 2},
      {"i32", "I32", 4},
      {"i64", "I64", 8},
      {"f32", "F32", 4},
      {"f64", "F64", 8},
      {"f16", "U16", 2, "F16"},
      {"bf16", "U16", 2, "BF16"},
      {"f8E4M3FN", "U8", 1, "E4M3"},
      {"f8E5M2", "U8", 1, "E5M2"}};
  const auto found = std::ranges::find(kElements, name, &Element::name);
  if (found == kElements.end()) {
    throw Unsupported("the type " + std::string(name));
  }
  return *found;
}

std::optional<std::string> formula_of(const Operation& operation) {
  const std::string& name = operation.name;
  if (operation.results.size() != 1) {
    return std::nullopt;
  }
  const Element& result = element_named(operation.type().element);
  if (const auto found = kFormulas.find(name); found != kFormulas.end()) {
    return std::string(found->second);
  }
  if (const auto found = kFunctions.find(name); found != kFunctions.end()) {
    return formula_of_function(
        std::string(found->second) + (result.bytes == 8 ? "" : "f"),
        operation.operands.size());
  }
  if (name == "tt.extern_elementwise") {
    const std::string symbol = operation.text("symbol");
    if (!symbol.starts_with("__nv_")) {
      throw Unsupported("the external function " + symbol);
    }
    return formula_of_function(symbol.substr(5), operation.operands.size());
  }
  if (name == "arith.cmpi") {
    return kIntegerComparisons.at(operation.number("predicate"));
  }
  if (name == "arith.cmpf") {
    return kFloatComparisons.at(operation.number("predicate"));
  }
  if (name == "tt.clampf") {
    return operation.number("propagateNan") == 0
               ? "least_number(most_number($0, $1), $2)"
               : "least_or_nan(most_or_nan($0, $1), $2)";
  }
  std::string conversion = formula_of_conversion(operation, result);
  return conversion.empty() ? std::nullopt
                            : std::optional(std::move(conversion));
}

std::string formula_of_atomic(const Operation& operation) {
  // By Triton's numbers for them, from 1. The next is an exchange.
  constexpr std::array kNames{"arith.andi",  "arith.ori",   "arith.xori",
                              "arith.addi",  "arith.addf",  "arith.maxsi",
                              "arith.minsi", "arith.maxui", "arith.minui"};
  const std::size_t kind = operation.number("atomic_rmw_op") - 1;
  return kind == kNames.size() ? "#1"
                               : std::string(kFormulas.at(kNames.at(kind)));
}

std::string spell(
    std::string_view formula, const Element& result,
    const std::vector<Operand>& operands) {
  std::string text;
  for (std::size_t at = 0; at < formula.size(); ++at) {
    const char sign = formula[at];
    if (sign != '$' && sign != '#') {
      text += sign;
      continue;
    }
    const auto& [word, element] = operands.at(formula[++at] - '0');
    text += sign == '$' && !element->format.empty()
                ? element->format + "::decode(" + word + ")"
                : word;
  }
  if (result.name == "i1") {
    return "(" + text + ") & 1";
  }
  const bool gives_bits = formula.find('#') != std::string_view::npos;
  return gives_bits || result.format.empty()
             ? text
             : "narrow<" + result.format + ">(" + text + ")";
}

std::string spell_constant(const Operation& constant) {
  std::string text = constant.attribute("value");
  text = text.starts_with("dense<") ? text.substr(6) : text;
  text.resize(std::min(text.size(), text.find_first_of(" >")));
  if (text.find_first_of("[\"") != std::string::npos) {
    throw Unsupported("a constant whose elements differ");
  }
  const Element& element = element_named(constant.type().element);
  if (element.name == "i1") {
    return text == "false" || text == "0" ? "U8(0)" : "U8(1)";
  }
  if (!element.is_float()) {
    return element.holder + "(" + text + "ULL)";
  }
  if (text.starts_with("0x") || text == "0.000000e+00") {
    return text[1] == 'x' ? "copy_bits<" + element.holder + ">(" + text + "ULL)"
                          : element.holder + "(0)";
  }
  return "(" + spell(element.bytes == 8 ? text : text + 'F', element, {}) + ")";
}

std::string spell_string(std::string_view text) {
  std::string literal = "\"";
  for (const unsigned char letter : text) {
    if (letter >= ' ' && letter <= '~' &&
        std::ranges::count("\"\\?", letter) == 0) {
      literal += static_cast<char>(letter);
    } else {
      literal += '\\';
      for (const int shift : {6, 3, 0}) {
        literal += static_cast<char>('0' + (letter >> shift & 7));
      }
    }
  }
  return literal + '"';
}

std::string joined(const Words& words, const char* between) {
  std::string text;
  for (const std::string& word : words) {
    text.append(&word == words.data() ? "" : between).append(word);
  }
  return text;
}

}  // namespace uncuda::triton
