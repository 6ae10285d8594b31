#include "kernels/lowering/spinning.h"

#include <algorithm>
#include <set>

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

std::set<Value> changing_in(const Values& code) {
  return derived(code, [](Value it) { return !is_speculatable(it); });
}

bool swaps(Value instruction) {
  return (opcode(instruction) == kAtomicCmpXchg ||
          (opcode(instruction) == kAtomicRMW &&
           GetAtomicRMWBinOp(instruction) == kAtomicExchange)) &&
         !users(instruction).empty();
}

bool reads_afresh(Value instruction) {
  const Opcode kind = opcode(instruction);
  return kind == kAtomicRMW || (kind == kLoad && has_effect(instruction));
}

}  // namespace

bool spins_on_lock(Value function) {
  const Flow flow(function);
  return std::ranges::any_of(flow.loops, [](const Loop& loop) {
    const Values code = code_of(loop);
    if (std::ranges::none_of(code, swaps)) {
      return false;
    }
    // A loop that updates a number expects another value each time.
    const std::set<Value> changing = changing_in(code);
    return std::ranges::any_of(code, [&](Value it) {
      return swaps(it) && !changing.contains(GetOperand(it, 0)) &&
             !changing.contains(GetOperand(it, 1));
    });
  });
}

bool spins_on_flag(const Loop& loop) {
  const Values code = code_of(loop);
  if (std::ranges::none_of(code, reads_afresh) ||
      std::ranges::count(code, kStore, opcode) != 0) {
    return false;
  }
  const std::set<Value> changing = changing_in(code);
  const std::set<Value> from_flag = derived(code, [&](Value it) {
    return reads_afresh(it) && !changing.contains(GetOperand(it, 0));
  });
  return std::ranges::any_of(loop.pieces, [&](const Piece* piece) {
    return from_flag.contains(piece->subject) &&
           std::ranges::any_of(piece->successors, [&](const Piece* next) {
             return next->depth < loop.header->depth;
           });
  });
}

}  // namespace uncuda::lowering
