// Writes instructions.
#pragma once

#include <algorithm>

#include "kernels/lowering/ir.h"

namespace uncuda::lowering {

class Builder {
 public:
  Builder() : builder_(CreateBuilderInContext(context())) {}
  explicit Builder(Value before) : Builder() {
    PositionBuilderBefore(builder_, before);
  }
  explicit Builder(Block at_end) : Builder() {
    go_to(at_end);
  }
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  ~Builder() {  // NOLINT(bugprone-exception-escape): every LLVM has it.
    DisposeBuilder(builder_);
  }

  operator BuilderRef() const {
    return builder_;
  }

  Block block() const {
    return GetInsertBlock(builder_);
  }
  Block new_block(const char* name) const {
    return AppendBasicBlockInContext(
        context(), GetBasicBlockParent(block()), name);
  }
  void go_to(Block block) {
    PositionBuilderAtEnd(builder_, block);
  }
  void jump(Block to) {
    BuildBr(builder_, to);
  }
  Value branch(Value condition, Block then, Block otherwise) {
    return BuildCondBr(builder_, condition, then, otherwise);
  }
  // Goes on in a new block, unless it branches to `otherwise`.
  Value require(Value condition, Block otherwise) {
    Block then = new_block("");
    Value made = branch(condition, then, otherwise);
    go_to(then);
    return made;
  }

  // None of these promises not to wrap.
  Value binary(Opcode kind, Value left, Value right) {
    return BuildBinOp(builder_, kind, left, right, "");
  }
  Value binary(Opcode kind, Value left, std::int64_t right) {
    return binary(kind, left, number(TypeOf(left), right));
  }
  Value compare(Predicate test, Value left, Value right) {
    return BuildICmp(builder_, test, left, right, "");
  }
  Value compare(Predicate test, Value left, std::int64_t right) {
    return compare(test, left, number(TypeOf(left), right));
  }
  Value select(Value condition, Value then, Value otherwise) {
    return BuildSelect(builder_, condition, then, otherwise, "");
  }
  Value least(Value left, Value right) {
    return select(compare(kUlt, left, right), left, right);
  }
  Value cast(Opcode kind, Value value, Type type) {
    return BuildCast(builder_, kind, value, type, "");
  }
  // Truncates, or extends with zeros.
  Value resize(Value value, Type type) {
    return BuildIntCast2(builder_, value, type, 0, "");
  }
  Value freeze(Value value) {
    return BuildFreeze(builder_, value, "");
  }
  Value offset(Value address, Value bytes) {
    return element(integer(8), address, bytes);
  }
  Value offset(Value address, std::size_t bytes) {
    return offset(address, i64(static_cast<std::int64_t>(bytes)));
  }
  Value element(Type type, Value array, Value index) {
    return BuildGEP2(builder_, type, array, &index, 1, "");
  }
  Value load(Type type, Value address) {
    return BuildLoad2(builder_, type, address, "");
  }
  Value store(Value value, Value address) {
    return BuildStore(builder_, value, address);
  }
  Value call(Value function, Values arguments) {
    return BuildCall2(
        builder_, GlobalGetValueType(function), function, arguments.data(),
        arguments.size(), "");
  }
  // One of the engine's or the C library's.
  Value call(const std::string& name, Type result, const Values& arguments) {
    std::vector<Type> types(arguments.size());
    std::ranges::transform(arguments, types.begin(), TypeOf);
    Module module = GetGlobalParent(GetBasicBlockParent(block()));
    return call(declare(module, name, signature(result, types)), arguments);
  }
  Value phi(Type type) {
    return BuildPhi(builder_, type, "");
  }

  // A copy of an instruction, with `translate(operand)` for each operand.
  template <typename Translate>
  Value copy(Value instruction, const Translate& translate) {
    Values given = operands(instruction);
    for (Value& operand : given) {
      operand = translate(operand);
    }
    Value made = InstructionClone(instruction);
    for (unsigned at = 0; at < given.size(); ++at) {
      SetOperand(made, at, given[at]);
    }
    InsertIntoBuilder(builder_, made);
    return made;
  }

 private:
  BuilderRef builder_;
};

// Hides from LLVM what an address points to.
inline Value laundered(Builder& code, Value address) {
  Value place = BuildAlloca(code, pointer(), "");
  SetVolatile(code.store(address, place), 1);
  Value loaded = code.load(pointer(), place);
  SetVolatile(loaded, 1);
  return loaded;
}

inline void add_incoming(Value phi, Value value, Block from) {
  AddIncoming(phi, &value, &from, 1);
}

}  // namespace uncuda::lowering
