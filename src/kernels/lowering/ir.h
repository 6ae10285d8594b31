// Reading and editing LLVM's IR, in fewer words than its C interface takes.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kernels/lowering/llvm.h"

namespace uncuda::lowering {

using namespace llvm;
using Values = std::vector<Value>;

// ---- Modules. These throw std::runtime_error. ----

Context context();
// Takes bitcode or text.
Module parse(std::string_view source);
Module read_module(const std::string& path);
void verify(Module module, std::string_view after);
// A pipeline as `opt -passes` spells it.
void run_passes(Module module, const std::string& passes, Machine machine = {});
unsigned llvm_release();
// Copies a string that LLVM has allocated, and frees it.
std::string take(char* message);

// ---- Lists. They are copies, so the IR may change during a loop. ----

Values functions(Module module);
Values globals(Module module);
std::vector<Block> blocks(Value function);
Values instructions(Block block);
Values instructions(Value function);
Values operands(Value user);
Values users(Value value);

// ---- Values ----

// Of an instruction or a constant expression, and else `kNoOpcode`.
Opcode opcode(Value value);
std::string_view name_of(Value value);
void rename(Value value, std::string_view name);
Module module_of(Value instruction);
// The function that an instruction calls by name, or null.
Value callee(Value instruction);
std::string_view callee_name(Value instruction);
// With its sign extended.
std::optional<std::int64_t> constant_of(Value value);
void replace(Value instruction, Value with);
void replace_global(Value variable, Value with);

// Whether it is a constant that is made from such a global.
bool mentions(Value value, bool (*is_wanted)(Value global));
// What an address is derived from, by offsets and casts.
Value origin_of(Value address);
// The bytes by which each operand of a `getelementptr` moves its result. A
// field has no such scale, and adds to `fields`.
std::vector<std::int64_t> scales_of(
    Value offsetting, Layout layout, std::int64_t& fields);
// From `origin_of(address)`, if it is constant.
std::optional<std::int64_t> offset_of(Value address, Layout layout);
// Of a load or store, and else null.
Value address_in(Value instruction);

// Or remainder, of integers.
bool is_division(Opcode kind);
// Whether it may write, wait, or not return.
bool has_effect(Value instruction);
// Whether it may be run where the source would not run it.
bool is_speculatable(Value instruction);

// ---- Attributes and metadata ----

unsigned attribute_kind(std::string_view name);
bool has_attribute(Value function, std::string_view name);
void add_attribute(Value function, std::string_view name);
Attribute text_attribute(std::string_view name, std::string_view text);
void set_metadata(Value instruction, std::string_view kind, Value node);

// ---- Types and constants ----

inline std::size_t aligned(std::size_t offset, std::size_t alignment) {
  return (offset + alignment - 1) / alignment * alignment;
}

Type integer(unsigned bits);
Type pointer();
Type nothing();
// Zero unless it is an integer.
unsigned bits_of(Type type);
bool is_pointer(Value value);
Type signature(Type result, std::vector<Type> parameters);
Value number(Type type, std::int64_t value);
Value i32(std::int64_t value);
Value i64(std::int64_t value);
// Finds the function, or declares it.
Value declare(Module module, const std::string& name, Type type);
Value private_constant(Module module, Value initialiser);
inline Value constant_bytes(const void* data, std::size_t size) {
  return ConstStringInContext(
      context(), static_cast<const char*>(data), size, 1);
}
inline Value constant_text(Module module, const std::string& text) {
  return private_constant(
      module, constant_bytes(text.c_str(), text.size() + 1));
}
inline Value structure_of(Values fields) {
  return ConstStructInContext(context(), fields.data(), fields.size(), 0);
}
// Keeps globals that nothing uses yet from being removed, until `release_kept`.
void keep(Module module, Values kept);
void release_kept(Module module);

}  // namespace uncuda::lowering
