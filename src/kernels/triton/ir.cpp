#include "kernels/triton/ir.h"

#include <charconv>
#include <numeric>

namespace uncuda::triton {
namespace {

std::int64_t number_at(std::string_view text, int base = 10) {
  std::int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number, base);
  return number;
}

template <typename Matches>
const Operation& function_in(const Operation& module, Matches matches) {
  for (const Block* block : module.regions.at(0)) {
    for (const Operation* function : block->operations) {
      if (function->name == "tt.func" && matches(*function)) {
        return *function;
      }
    }
  }
  throw Unsupported("a function without a body");
}

}  // namespace

std::int64_t size_of(const Shape& shape) {
  return std::reduce(
      shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

std::string unquoted(std::string_view literal) {
  std::string text;
  for (std::size_t at = 1; at < literal.size() && literal[at] != '"'; ++at) {
    if (literal[at] != '\\') {
      text += literal[at];
    } else if (literal.substr(at + 1).starts_with('\\')) {
      text += literal[++at];
    } else {
      text += static_cast<char>(number_at(literal.substr(at + 1, 2), 16));
      at += 2;
    }
  }
  return text;
}

const std::string& Operation::attribute(const std::string& key) const {
  const auto found = attributes.find(key);
  if (found == attributes.end()) {
    throw Unsupported(name + " without " + key);
  }
  return found->second;
}

std::string Operation::text(const std::string& key) const {
  return unquoted(attribute(key));
}

std::int64_t Operation::number(const std::string& key) const {
  const Shape all = numbers(key);
  if (all.empty()) {
    throw Unsupported(name + " with " + key + " = " + attribute(key));
  }
  return all.front();
}

// They are spelled `1 : i32` or `array<i32: 1, 0>`.
Shape Operation::numbers(const std::string& key) const {
  const std::string padded = ' ' + attribute(key);
  Shape all;
  for (std::size_t at = 1; at < padded.size(); ++at) {
    if (padded[at - 1] == ' ' &&
        (padded[at] == '-' || (padded[at] >= '0' && padded[at] <= '9'))) {
      all.push_back(number_at(std::string_view(padded).substr(at)));
    }
  }
  return all;
}

const Value* Operation::optional_operand(std::size_t kind) const {
  if (!attributes.contains("operandSegmentSizes")) {
    return kind < operands.size() ? operands[kind] : nullptr;
  }
  Shape counts = numbers("operandSegmentSizes");
  const bool is_there = counts.at(kind) != 0;
  counts.resize(kind);
  return is_there ? operands.at(std::reduce(counts.begin(), counts.end()))
                  : nullptr;
}

void Operation::walk(const std::function<void(const Operation&)>& visit) const {
  for (const Region& region : regions) {
    for (const Block* inner : region) {
      for (const Operation* operation : inner->operations) {
        visit(*operation);
        operation->walk(visit);
      }
    }
  }
}

const Operation& Module::kernel() const {
  return function_in(top(), [](const Operation& function) {
    return !function.attributes.contains("sym_visibility") ||
           function.text("sym_visibility") == "public";
  });
}

const Operation& Module::callee_of(const Operation& call) const {
  const std::string symbol = call.attribute("callee").substr(1);
  const std::string name = symbol.starts_with('"') ? unquoted(symbol) : symbol;
  return function_in(top(), [&](const Operation& function) {
    return function.text("sym_name") == name;
  });
}

// A location is `"file":line:column`, or else has the alias of one first in it.
std::pair<std::string, int> Module::source_of(
    const Operation& operation) const {
  constexpr int kMostAliases = 100;
  constexpr auto kNowhere = std::string_view::npos;
  std::string_view location = operation.location;
  for (int step = 0; step < kMostAliases; ++step) {
    if (const auto end = location.find("\":"); end != kNowhere) {
      return {
          unquoted(location.substr(location.find('"'))),
          number_at(location.substr(end + 2))};
    }
    const auto alias = location.find("#loc");
    if (alias == kNowhere) {
      break;
    }
    location.remove_prefix(alias);
    const std::string start =
        std::string(location.substr(0, location.find_first_of(" )"))) + " = ";
    location = text_.substr(
        std::min(text_.find(start), text_.size() - start.size()) +
        start.size());
    location = location.substr(0, location.find('\n'));
  }
  return {};
}

}  // namespace uncuda::triton
