#include "kernels/lowering/deferral.h"

#include <algorithm>
#include <map>
#include <stdexcept>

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

// In it, nothing is linked unless it is asked for.
std::string bitcode_of(Module device, const std::set<std::string>& kernels) {
  Module copy = CloneModule(device);
  for (const Values& list : {functions(copy), globals(copy)}) {
    for (Value global : list) {
      if (IsDeclaration(global) == 0) {
        SetComdat(global, nullptr);
        SetLinkage(global, kInternal);
      }
    }
  }
  const auto link_kernels_as = [&](Linkage linkage) {
    for (const std::string& symbol : kernels) {
      SetLinkage(find_kernel(copy, symbol), linkage);
    }
  };
  link_kernels_as(kExternal);
  run_passes(copy, "globaldce");
  link_kernels_as(kLinkOnceOdr);
  Buffer buffer = WriteBitcodeToMemoryBuffer(copy);
  return {GetBufferStart(buffer), GetBufferSize(buffer)};
}

}  // namespace

void defer_kernels(
    Module device, std::vector<std::string>& kernels,
    const std::vector<std::string>& command) {
  const std::set<std::string> chosen = worth_deferring(device, kernels);
  if (chosen.empty()) {
    return;
  }
  const auto text = [device](const std::string& bytes) {
    return private_constant(
        device, constant_bytes(bytes.c_str(), bytes.size() + 1));
  };
  const auto structure = [device](Values fields) {
    return private_constant(
        device,
        ConstStructInContext(context(), fields.data(), fields.size(), 0));
  };
  const std::string bitcode = bitcode_of(device, chosen);
  std::string words;
  for (const std::string& word : command) {
    words += word + '\0';
  }
  Value file = structure(
      {text(words), text(bitcode),
       i64(static_cast<std::int64_t>(bitcode.size()))});
  kernels::CompiledKernel::Sizes sizes{};
  sizes.form = kernels::Form::kDeferred;
  Value none = ConstNull(pointer());
  for (const std::string& symbol : chosen) {
    Host::describe(
        symbol, structure(
                    {text(symbol), file, none, none,
                     constant_bytes(&sizes, sizeof sizes)}));
  }
  std::erase_if(kernels, [&](const auto& it) { return chosen.contains(it); });
}

Module read_deferred(const std::string& path, const std::string& kernel) {
  Buffer buffer = nullptr;
  char* message = nullptr;
  Module all = nullptr;
  Module one = ModuleCreateWithNameInContext("", context());
  declare(one, kernel, signature(nothing(), {}));
  if (CreateMemoryBufferWithContentsOfFile(path.c_str(), &buffer, &message) !=
          0 ||
      GetBitcodeModuleInContext2(context(), buffer, &all) != 0 ||
      LinkModules2(one, all) != 0 || find_kernel(one, kernel) == nullptr) {
    throw std::runtime_error(path + " does not hold " + readable(kernel));
  }
  return one;
}

}  // namespace uncuda::lowering
