#include "kernels/lowering/reach.h"

#include <algorithm>
#include <map>

#include "kernels/lowering/retarget.h"

namespace uncuda::lowering {
namespace {

bool has_address_taken(Value function) {
  return std::ranges::any_of(users(function), [&](Value user) {
    return callee(user) != function ||
           std::ranges::count(operands(user), function) > 1;
  });
}

}  // namespace

Reach::Reach(Module module, const std::function<bool(Value)>& does) {
  std::map<Value, Values> callers;
  Values found;
  for (Value function : functions(module)) {
    if (has_address_taken(function)) {
      callers[function].push_back(nullptr);
    }
    for (Value instruction : instructions(function)) {
      if (does(instruction)) {
        found.push_back(function);
      } else if (callee(instruction) || is_indirect_call(instruction)) {
        callers[callee(instruction)].push_back(function);
      }
    }
  }
  while (!found.empty()) {
    Value function = found.back();
    found.pop_back();
    if (functions_.insert(function).second) {
      const Values& more = callers[function];
      found.insert(found.end(), more.begin(), more.end());
    }
  }
}

bool Reach::is_entered_by(Value instruction) const {
  return (callee(instruction) != nullptr || is_indirect_call(instruction)) &&
         includes(callee(instruction));
}

bool is_wait(Value instruction) {
  return callee_name(instruction) == "uncuda_wait";
}

bool is_watch(Value instruction) {
  return callee_name(instruction).starts_with("uncuda_watch_");
}

bool is_indirect_call(Value instruction) {
  return opcode(instruction) == kCall && callee(instruction) == nullptr &&
         IsAInlineAsm(GetCalledValue(instruction)) == nullptr;
}

bool names_index(Value instruction) {
  return std::ranges::any_of(operands(instruction), [](Value operand) {
    return mentions(operand, is_index);
  });
}

bool needs_indices(Value instruction) {
  Value function = callee(instruction);
  // Each thread has a last error of its own.
  const std::string_view name = callee_name(instruction);
  return names_index(instruction) || name.starts_with("uncuda_cuda") ||
         name.starts_with("_ZNK6uncuda7kernels5Child") ||
         (function != nullptr && has_attribute(function, "noreturn"));
}

}  // namespace uncuda::lowering
