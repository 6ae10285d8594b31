// Finds the arguments through which a kernel may write. Pointers that meet in
// one operation are taken for the same, so it may find too many, but never too
// few.
#include "kernels/triton/translator.h"

namespace uncuda::triton {
namespace {

class Families {
 public:
  // Null stands for the pointers that were made from integers, or loaded.
  const Value* head_of(const Value* value) const {
    for (auto it = parents_.find(value); it != parents_.end();
         it = parents_.find(value)) {
      value = it->second;
    }
    return value;
  }

  void unite(const Value* one, const Value* other) {
    if (head_of(one) != head_of(other)) {
      parents_[head_of(one)] = head_of(other);
    }
  }

 private:
  std::map<const Value*, const Value*> parents_;
};

// What goes into an operation, its regions or its callee, and what comes out.
Values pointers_at(const Module& module, const Operation& operation) {
  Values all = operation.operands;
  const auto add = [&](const Values& more) {
    all.insert(all.end(), more.begin(), more.end());
  };
  add(operation.results);
  const Operation& owner =
      operation.name == "tt.call" ? module.callee_of(operation) : operation;
  for (const Region& region : owner.regions) {
    for (const Block* block : region) {
      add(block->arguments);
      add(block->operations.at(block->operations.size() - 1)->operands);
    }
  }
  for (const Block* next : operation.successors) {
    add(next->arguments);
  }
  std::erase_if(
      all, [](const Value* it) { return it->type.pointee_bytes == 0; });
  return all;
}

}  // namespace

void find_writes(const Module& module, Translation& translation) {
  Families families;
  Values written;
  module.top().walk([&](const Operation& operation) {
    const std::string& name = operation.name;
    if (name == "tt.store" || name == "tt.atomic_rmw" ||
        name == "tt.atomic_cas" || name == "tt.atomic_store") {
      written.push_back(operation.operands.at(0));
    } else if (name == "tt.int_to_ptr" || name == "tt.load") {
      families.unite(operation.results.at(0), nullptr);
    } else if (
        name == "tt.elementwise_inline_asm" &&
        operation.text("asm_string").find('[') != std::string::npos) {
      // It has an address, which may be any operand of 64 bits.
      for (const Value* operand : operation.operands) {
        if (operand->type.element == "i64") {
          written.push_back(
              operand->type.pointee_bytes != 0 ? operand : nullptr);
        }
      }
    } else if (name != "tt.func") {
      const Values pointers = pointers_at(module, operation);
      for (const Value* pointer : pointers) {
        families.unite(pointer, pointers[0]);
      }
    }
  });
  std::set<const Value*> heads;
  for (const Value* value : written) {
    heads.insert(families.head_of(value));
  }
  translation.writes_anywhere = heads.contains(families.head_of(nullptr));
  const Values& parameters = module.kernel().regions[0][0]->arguments;
  for (std::size_t at = 0; at < parameters.size(); ++at) {
    // An integer may have been made from it.
    translation.parameters[at].is_written =
        translation.writes_anywhere ||
        heads.contains(families.head_of(parameters[at]));
  }
}

}  // namespace uncuda::triton
