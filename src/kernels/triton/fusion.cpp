#include "kernels/triton/fusion.h"

#include <algorithm>

#include "kernels/triton/elements.h"

namespace uncuda::triton {

bool is_indexing(const Operation& operation) {
  static const std::set<std::string_view> kNames{
      "tt.addptr",  "arith.addi",    "arith.subi",
      "arith.muli", "arith.extsi",   "arith.andi",
      "arith.cmpi", "tt.int_to_ptr", "tt.ptr_to_int"};
  return kNames.contains(operation.name) ||
         (operation.name == "tt.bitcast" &&
          operation.type().pointee_bytes != 0);
}

bool keeps_axes(const Operation& reshape) {
  Shape before = reshape.operands.at(0)->type.shape;
  Shape after = reshape.type().shape;
  std::erase(before, 1);
  std::erase(after, 1);
  return before == after;
}

std::set<const Value*> values_read_often(const Operation& module) {
  std::vector<const Operation*> all;
  module.walk([&](const Operation& operation) { all.push_back(&operation); });
  std::set<const Value*> often;
  // The operation in whose loop another one's result is computed. Null stands
  // for several, or for one that reads each element many times or out of order.
  std::map<const Operation*, const Operation*> loops;
  for (auto it = all.rbegin(); it != all.rend(); ++it) {
    const Operation& operation = **it;
    const bool is_view = (operation.name == "tt.expand_dims" ||
                          operation.name == "tt.reshape") &&
                         keeps_axes(operation);
    if (operation.name == "tt.broadcast" || operation.name == "tt.trans") {
      loops[&operation] = nullptr;
    } else if (is_view || is_indexing(operation) || formula_of(operation)) {
      std::set<const Operation*> readers;
      for (const Operation* user : operation.results.at(0)->users) {
        const auto found = loops.find(user);
        const Operation* reader = found != loops.end() ? found->second : user;
        readers.insert(user->block == operation.block ? reader : nullptr);
      }
      const Operation* only = readers.size() == 1 ? *readers.begin() : nullptr;
      if (only == nullptr && !readers.empty()) {
        often.insert(operation.results[0]);
      }
      loops[&operation] = only != nullptr || is_view || is_indexing(operation)
                              ? only
                              : &operation;
    }
  }
  return often;
}

}  // namespace uncuda::triton
