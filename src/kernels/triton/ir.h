// Triton's IR, as it is read from text.
#pragma once

#include <uncuda/kernels/triton.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <map>

namespace uncuda::triton {

using Shape = std::vector<std::int64_t>;

std::int64_t size_of(const Shape& shape);

struct Type {
  // Such as i1, bf16 or f8E5M2. A pointer is an i64.
  std::string element;
  // Empty for a scalar.
  Shape shape = {};
  // Not zero only for a pointer.
  int pointee_bytes = 0;
};

struct Operation;

struct Value {
  Type type;
  // Null for a block's argument.
  const Operation* definition = nullptr;
  std::vector<const Operation*> users = {};
};
using Values = std::vector<const Value*>;

struct Block {
  Values arguments;
  std::vector<const Operation*> operations;
  // What has the region that it is in.
  const Operation* owner = nullptr;
};
// Each block comes after those that can branch to it.
using Region = std::vector<const Block*>;

struct Operation {
  // These throw `Unsupported` if the attribute is missing.
  const std::string& attribute(const std::string& key) const;
  // Without its quotes and escapes.
  std::string text(const std::string& key) const;
  std::int64_t number(const std::string& key) const;
  Shape numbers(const std::string& key) const;

  // Null for an optional one that is left out. There must be one of each kind.
  const Value* optional_operand(std::size_t kind) const;
  const Type& type() const {
    return results.at(0)->type;
  }
  // Shows `visit` each operation in its regions, at any depth.
  void walk(const std::function<void(const Operation&)>& visit) const;

  std::string name;
  Values operands;
  Values results;
  std::map<std::string, std::string> attributes;
  std::vector<Region> regions;
  std::vector<const Block*> successors;
  const Block* block = nullptr;
  std::string_view location;
};

class Module {
 public:
  // The text must outlive it. Throws `Unsupported`.
  explicit Module(std::string_view text);

  const Operation& top() const {
    return operations_.front();
  }
  const Operation& kernel() const;
  const Operation& callee_of(const Operation& call) const;
  // The file and line in Python, or nothing.
  std::pair<std::string, int> source_of(const Operation& operation) const;

 private:
  friend class Parser;

  std::string_view text_;
  std::deque<Value> values_;
  std::deque<Block> blocks_;
  std::deque<Operation> operations_;
};

// A string of MLIR's, which must begin with its quote.
std::string unquoted(std::string_view literal);

}  // namespace uncuda::triton
