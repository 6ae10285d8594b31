#include "kernels/lowering/shared_memory.h"

#include <algorithm>
#include <map>

#include "kernels/lowering/builder.h"
#include "kernels/lowering/retarget.h"

namespace uncuda::lowering {
namespace {

constexpr std::size_t kMargin = 2048;
// A row of a GPU's banks. Kernels that flip the low bits of an address count on
// their tiles starting at one.
constexpr std::size_t kLine = 128;

void add_functions_using(Value value, std::set<Value>& found) {
  for (Value user : users(value)) {
    if (IsAInstruction(user) != nullptr) {
      found.insert(GetBasicBlockParent(GetInstructionParent(user)));
    } else if (IsAGlobalValue(user) == nullptr) {
      add_functions_using(user, found);
    }
  }
}

// The one kernel that uses it, or null.
Value owner_of(Value variable, const std::set<Value>& kernels) {
  std::set<Value> found;
  add_functions_using(variable, found);
  return found.size() == 1 && kernels.contains(*found.begin()) ? *found.begin()
                                                               : nullptr;
}

}  // namespace

void lay_out_shared(
    Module device, const std::set<Value>& kernels, bool has_gaps) {
  std::map<Value, Values> by_owner;
  for (Value global : globals(device)) {
    if (is_shared(global) && GetLinkage(global) == kInternal) {
      by_owner[owner_of(global, kernels)].push_back(global);
    }
  }
  if (by_owner.empty()) {
    return;
  }
  std::map<Value, std::size_t> offsets;
  std::size_t start = kMargin;
  std::size_t longest = 0;
  std::size_t strictest = kLine;
  // Those that have no owner come first, and the others start after them.
  for (const auto& [owner, variables] : by_owner) {
    std::size_t end = start;
    for (Value variable : variables) {
      const auto alignment =
          std::max<std::size_t>(GetAlignment(variable), kLine);
      strictest = std::max(strictest, alignment);
      offsets[variable] = aligned(end, alignment);
      end = offsets[variable] + (has_gaps ? kMargin : 0) +
            ABISizeOfType(
                GetModuleDataLayout(device), GlobalGetValueType(variable));
    }
    start = owner == nullptr ? end : start;
    longest = std::max(longest, end);
  }
  Value buffer =
      add_shared(device, ArrayType(integer(8), longest + kMargin), strictest);
  for (const auto& [variable, offset] : offsets) {
    replace_global(variable, Builder().offset(buffer, offset));
  }
}

}  // namespace uncuda::lowering
