// Reads MLIR's generic form, in which every operation is spelled
//   %a, %b:2 = "name"(%c) [^successor] <{key = value}> ({...}) {key = value}
//     : (types) -> (types) loc(...)
#include <algorithm>
#include <set>

#include "kernels/triton/elements.h"
#include "kernels/triton/ir.h"

namespace uncuda::triton {
namespace {

Type type_from(std::string_view text) {
  Type type;
  if (text.starts_with("tensor<")) {
    text = text.substr(7, text.size() - 8);
    while (text.find('x') < text.size() && text[0] >= '0' && text[0] <= '9') {
      type.shape.push_back(std::stoll(std::string(text)));
      text.remove_prefix(text.find('x') + 1);
    }
  }
  if (text.starts_with("!tt.ptr<")) {
    const std::string_view pointee =
        text.substr(8, text.find_first_of(",>") - 8);
    type.pointee_bytes =
        pointee.starts_with("!tt.ptr") ? 8 : element_named(pointee).bytes;
    text = "i64";
  }
  type.element = element_named(text).name;
  return type;
}

void order_from(
    const Block* block, std::set<const Block*>& seen, Region& ordered) {
  if (!seen.insert(block).second) {
    if (std::ranges::count(ordered, block) == 0) {
      throw Unsupported("a loop that is made of branches");
    }
    return;
  }
  if (!block->operations.empty()) {
    for (const Block* next : block->operations.back()->successors) {
      order_from(next, seen, ordered);
    }
  }
  ordered.insert(ordered.begin(), block);
}

}  // namespace

class Parser {
 public:
  explicit Parser(Module& module) : module_(module), left_(module.text_) {}

  void parse_module() {
    while (take("#")) {
      until("\n");
    }
    Labels none;
    parse_operation(nullptr, none);
  }

 private:
  using Labels = std::map<std::string_view, Block*>;
  // More than Python lets a function nest.
  static constexpr int kDeepest = 200;

  bool sees(std::string_view word) {
    while (left_.starts_with(' ') || left_.starts_with('\n') ||
           left_.starts_with("//")) {
      left_.remove_prefix(
          left_[0] == '/' ? std::min(left_.find('\n'), left_.size()) : 1);
    }
    return left_.starts_with(word);
  }

  bool take(std::string_view word) {
    const bool is_there = sees(word);
    left_.remove_prefix(is_there ? word.size() : 0);
    return is_there;
  }

  void expect(std::string_view word) {
    if (!take(word)) {
      throw Unsupported(
          "IR that goes on with `" + std::string(left_.substr(0, 40)) + "`");
    }
  }

  // Up to one of these letters, outside strings and brackets.
  std::string_view until(std::string_view ends) {
    sees("");
    std::size_t at = 0;
    for (int depth = 0;
         at < left_.size() &&
         (depth != 0 || ends.find(left_[at]) == std::string_view::npos);
         ++at) {
      if (left_[at] == '"') {
        at = std::min(left_.find('"', at + 1), left_.size() - 1);
      } else if (left_.substr(at).starts_with("->")) {
        ++at;
      } else {
        depth += std::ranges::count("([{<", left_[at]) != 0 ? 1 : 0;
        depth -= std::ranges::count(")]}>", left_[at]) != 0 ? 1 : 0;
      }
    }
    const std::string_view found = left_.substr(0, at);
    left_.remove_prefix(at);
    return found;
  }

  // Calls `read` for each item between commas, up to the closing word.
  template <typename Read>
  void list(std::string_view close, Read read) {
    if (!take(close)) {
      do {
        read();
      } while (take(","));
      expect(close);
    }
  }

  Value* define(
      const std::string& name, std::string_view type,
      const Operation* definition) {
    return names_[name] = &module_.values_.emplace_back(
               Value{type_from(type), definition});
  }

  void parse_operand(Operation& operation) {
    const auto found = names_.find(std::string(until(",)")));
    if (found == names_.end()) {
      throw Unsupported("a value that is used before it is defined");
    }
    operation.operands.push_back(found->second);
    found->second->users.push_back(&operation);
  }

  void parse_attributes(Operation& operation) {
    list("}", [&] {
      const std::string key(until(" ,}"));
      operation.attributes[key] = take("=") ? until(",}") : "";
    });
  }

  Block* labelled(std::string_view label, Labels& labels) {
    Block*& block = labels[label];
    return block = block != nullptr ? block : &module_.blocks_.emplace_back();
  }

  std::vector<std::string> parse_result_names() {
    std::vector<std::string> names;
    if (sees("%")) {
      list("=", [&] {
        const std::string name(until(" ,:"));
        const int count = take(":") ? std::stoi(std::string(until(" ,"))) : 0;
        for (int at = 0; at < std::max(count, 1); ++at) {
          names.push_back(count == 0 ? name : name + '#' + std::to_string(at));
        }
      });
    }
    return names;
  }

  const Operation* parse_operation(const Block* block, Labels& labels) {
    Operation& operation = module_.operations_.emplace_back();
    operation.block = block;
    const std::vector<std::string> names = parse_result_names();
    operation.name = unquoted(until("("));
    expect("(");
    list(")", [&] { parse_operand(operation); });
    if (take("[")) {
      list("]", [&] {
        operation.successors.push_back(labelled(until(",]"), labels));
      });
    }
    if (take("<{")) {
      parse_attributes(operation);
      expect(">");
    }
    if (take("(")) {
      list(")", [&] { operation.regions.push_back(parse_region(operation)); });
    }
    if (take("{")) {
      parse_attributes(operation);
    }
    expect(":");
    until(" ");
    expect("->");
    const auto parse_result = [&] {
      operation.results.push_back(define(
          names.at(operation.results.size()), until(" ,)\n"), &operation));
    };
    if (take("(")) {
      list(")", parse_result);
    } else {
      parse_result();
    }
    operation.location = sees("loc(") ? until("\n") : "";
    return &operation;
  }

  const Block* parse_block(const Operation& owner, Labels& labels) {
    Block* block = labelled(sees("^") ? until("(:") : "", labels);
    block->owner = &owner;
    if (take("(")) {
      list(")", [&] {
        const std::string name(until(":"));
        expect(":");
        block->arguments.push_back(define(name, until(" ,)"), nullptr));
        until(",)");
      });
    }
    take(":");
    while (!sees("^") && !sees("}")) {
      block->operations.push_back(parse_operation(block, labels));
    }
    return block;
  }

  Region parse_region(const Operation& owner) {
    if (++depth_ > kDeepest) {
      throw Unsupported(
          "blocks that are nested more than " + std::to_string(kDeepest) +
          " deep");
    }
    expect("{");
    Labels labels;
    const Block* entry = nullptr;
    while (!take("}")) {
      const Block* block = parse_block(owner, labels);
      entry = entry != nullptr ? entry : block;
    }
    Region ordered;
    if (std::set<const Block*> seen; entry != nullptr) {
      order_from(entry, seen, ordered);
    }
    --depth_;
    return ordered;
  }

  Module& module_;
  std::string_view left_;
  // A later region may use a name again.
  std::map<std::string, Value*> names_;
  int depth_ = 0;
};

Module::Module(std::string_view text) : text_(text) {
  Parser(*this).parse_module();
}

}  // namespace uncuda::triton
