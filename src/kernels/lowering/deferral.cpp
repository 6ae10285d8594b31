#include "kernels/lowering/deferral.h"

#include <algorithm>
#include <map>

#include "kernels/engine/compiled.h"
#include "kernels/lowering/host.h"
#include "kernels/lowering/reach.h"
#include "kernels/lowering/retarget.h"
#include "kernels/lowering/symbols.h"

namespace uncuda::lowering {
namespace {

// More than a dispatch on torch's floating types makes.
constexpr std::size_t kLeastInstances = 8;

bool cannot_be_copied(Value global) {
  if (is_shared(global) || is_index(global)) {
    return false;
  }
  return IsAGlobalVariable(global) == nullptr || IsDeclaration(global) != 0 ||
         IsGlobalConstant(global) == 0 ||
         mentions(GetInitializer(global), [](Value) { return true; });
}

bool ties_to_file(Value instruction) {
  Values given = operands(instruction);
  if (opcode(instruction) == kCall) {
    given.pop_back();
    Value called = callee(instruction);
    if (is_indirect_call(instruction) || !gpu_code_in(instruction).empty() ||
        (called != nullptr && is_in_another_file(called))) {
      return true;
    }
  }
  return std::ranges::any_of(
      given, [](Value it) { return mentions(it, cannot_be_copied); });
}

std::set<std::string> worth_deferring(
    Module device, const std::vector<std::string>& kernels) {
  std::map<std::string, std::vector<std::string>> by_template;
  for (const std::string& symbol : kernels) {
    const std::string name = readable(symbol);
    by_template[name.substr(0, name.find('<'))].push_back(symbol);
  }
  std::erase_if(by_template, [](const auto& instances) {
    return instances.second.size() < kLeastInstances;
  });
  if (by_template.empty()) {
    return {};
  }
  const Reach tied(device, ties_to_file);
  std::set<std::string> chosen;
  for (const auto& [name, instances] : by_template) {
    for (const std::string& symbol : instances) {
      Value kernel = find_kernel(device, symbol);
      if (!tied.includes(kernel) && users(kernel).empty()) {
        chosen.insert(symbol);
      }
    }
  }
  return chosen;
}

}  // namespace

void defer_kernels(
    Module device, std::vector<std::string>& kernels, Value file) {
  const std::set<std::string> chosen = worth_deferring(device, kernels);
  kernels::CompiledKernel::Sizes sizes{};
  sizes.form = kernels::Form::kDeferred;
  Value none = ConstNull(pointer());
  for (const std::string& symbol : chosen) {
    Host::describe(
        symbol, private_constant(
                    device, structure_of(
                                {constant_text(device, symbol), file, none,
                                 none, constant_bytes(&sizes, sizeof sizes)})));
  }
  std::erase_if(kernels, [&](const auto& it) { return chosen.contains(it); });
}

}  // namespace uncuda::lowering
