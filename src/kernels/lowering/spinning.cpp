#include "kernels/lowering/spinning.h"

#include <algorithm>
#include <set>

#include "kernels/lowering/retarget.h"

namespace uncuda::lowering {
namespace {

Values code_of(const Loop& loop) {
  Values code;
  for (const Piece* piece : loop.pieces) {
    code.insert(code.end(), piece->code.begin(), piece->code.end());
  }
  return code;
}

// The instructions that pass the test, and those computed from them.
template <typename Test>
std::set<Value> derived(const Values& code, const Test& is_source) {
  std::set<Value> found;
  const auto is_found = [&found](Value value) { return found.contains(value); };
  for (std::size_t before = -1; before != found.size();) {
    before = found.size();
    for (Value instruction : code) {
      if (is_source(instruction) ||
          std::ranges::any_of(operands(instruction), is_found)) {
        found.insert(instruction);
      }
    }
  }
  return found;
}

// A plain load is taken to give the same address at each turn.
std::set<Value> moving_in(const Values& code) {
  return derived(
      code, [](Value it) { return opcode(it) == kPhi || has_effect(it); });
}

bool swaps(Value instruction) {
  return (opcode(instruction) == kAtomicCmpXchg ||
          (opcode(instruction) == kAtomicRMW &&
           GetAtomicRMWBinOp(instruction) == kAtomicExchange)) &&
         !users(instruction).empty();
}

bool tries_lock(const Values& code) {
  if (std::ranges::none_of(code, swaps)) {
    return false;
  }
  const std::set<Value> moving = moving_in(code);
  // A loop that updates a number expects another value each time.
  const std::set<Value> changing =
      derived(code, [](Value it) { return !is_speculatable(it); });
  return std::ranges::any_of(code, [&](Value it) {
    return swaps(it) && !moving.contains(GetOperand(it, 0)) &&
           !changing.contains(GetOperand(it, 1));
  });
}

bool watches_flag(const Loop& loop, const Values& code) {
  // With stores, an atomic counter hands out work, and is not waited for.
  const bool stores = std::ranges::count(code, kStore, opcode) != 0;
  const auto reads_afresh = [stores](Value it) {
    return opcode(it) == kLoad ? has_effect(it)
                               : opcode(it) == kAtomicRMW && !stores;
  };
  if (std::ranges::none_of(code, reads_afresh)) {
    return false;
  }
  const std::set<Value> moving = moving_in(code);
  const std::set<Value> from_flag = derived(code, [&](Value it) {
    return reads_afresh(it) && !moving.contains(GetOperand(it, 0));
  });
  const std::set<Value> counted = derived(code, [&](Value it) {
    return opcode(it) == kPhi && !from_flag.contains(it);
  });
  const auto ends_by = [&loop](const std::set<Value>& values) {
    return std::ranges::any_of(loop.pieces, [&](const Piece* piece) {
      return values.contains(piece->subject) &&
             std::ranges::any_of(piece->successors, [&](const Piece* next) {
               return next->depth < loop.header->depth;
             });
    });
  };
  return ends_by(from_flag) && !ends_by(counted);
}

// It stores a new value that is not zero. The holder of such a lock is running.
bool takes_lock(Value instruction) {
  if (!swaps(instruction)) {
    return false;
  }
  const Values given = operands(instruction);
  const Value stored = given.back();
  return stored != ConstNull(TypeOf(stored)) &&
         (opcode(instruction) == kAtomicRMW || stored != given[1]);
}

// PTX's addresses are sums of integers, among them that of a shared variable.
bool leads_to_shared(Value value, int steps = 4) {
  value = origin_of(value);
  return mentions(value, is_shared) ||
         (steps != 0 && IsAInstruction(value) != nullptr &&
          (opcode(value) == kIntToPtr || opcode(value) == kPtrToInt ||
           opcode(value) == kAdd) &&
          std::ranges::any_of(operands(value), [steps](Value it) {
            return leads_to_shared(it, steps - 1);
          }));
}

}  // namespace

bool spins_on_lock(Value function) {
  const Flow flow(function);
  return std::ranges::any_of(flow.loops, tries_lock, code_of);
}

bool may_wait_for_other_blocks(Value function) {
  const auto reads_global = [](Value it) {
    const bool reads = opcode(it) == kLoad || opcode(it) == kAtomicRMW ||
                       opcode(it) == kAtomicCmpXchg;
    return reads && has_effect(it) && !leads_to_shared(GetOperand(it, 0));
  };
  if (std::ranges::none_of(instructions(function), reads_global)) {
    return false;
  }
  const Flow flow(function);
  return std::ranges::any_of(flow.loops, [&](const Loop& loop) {
    const Values code = code_of(loop);
    return spins(loop) && std::ranges::any_of(code, reads_global) &&
           std::ranges::none_of(code, takes_lock);
  });
}

bool spins(const Loop& loop) {
  const Values code = code_of(loop);
  return tries_lock(code) || watches_flag(loop, code);
}

}  // namespace uncuda::lowering
