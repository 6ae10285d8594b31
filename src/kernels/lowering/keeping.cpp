#include "kernels/lowering/keeping.h"

#include <stdexcept>

#include "kernels/engine/compiled.h"
#include "kernels/lowering/builder.h"
#include "kernels/lowering/retarget.h"
#include "kernels/lowering/symbols.h"

namespace uncuda::lowering {
namespace {

// Its place in the file's table follows.
constexpr std::string_view kVariablePrefix = "uncuda.variable.";

// The description of a kernel that device code launches is not yet defined.
bool has_one_copy(Value global) {
  return IsDeclaration(global) != 0
             ? name_of(global).ends_with(".description")
             : IsGlobalConstant(global) == 0 && !is_shared(global) &&
                   !is_index(global) && !name_of(global).starts_with("llvm.");
}

bool is_kept_variable(Value global) {
  return name_of(global).starts_with(kVariablePrefix);
}

std::string bitcode_of(Module copy, const std::vector<std::string>& kernels) {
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

// A constant that mentions a kept variable, as instructions.
Value computed(Builder& code, Value constant, Value table) {
  Value origin = origin_of(constant);
  if (const auto offset =
          offset_of(constant, GetModuleDataLayout(GetGlobalParent(table)));
      offset && IsAGlobalVariable(origin) != nullptr) {
    const std::size_t number =
        std::stoul(std::string(name_of(origin).substr(kVariablePrefix.size())));
    Value entry = code.offset(
        code.load(pointer(), table),
        number * sizeof(kernels::KeptFile::Variable));
    Value address = code.offset(code.load(pointer(), entry), i64(*offset));
    return TypeOf(constant) == pointer()
               ? address
               : code.cast(kAddrSpaceCast, address, TypeOf(constant));
  }
  if (opcode(constant) != kPtrToInt) {
    throw std::runtime_error(
        "it has a constant that is made of a variable's address");
  }
  return code.cast(
      kPtrToInt, computed(code, GetOperand(constant, 0), table),
      TypeOf(constant));
}

}  // namespace

std::map<std::string, std::int64_t> take_launch_bounds(Module device) {
  std::map<std::string, std::int64_t> bounds;
  Value list = GetNamedGlobal(device, "llvm.global.annotations");
  if (list == nullptr) {
    return bounds;
  }
  // Each has its subject, its text, its file and line, and its arguments.
  for (Value annotation : operands(GetInitializer(list))) {
    const Values fields = operands(annotation);
    std::size_t size = 0;
    if (GetAsString(GetInitializer(origin_of(fields[1])), &size) ==
        std::string_view("uncuda.bounds")) {
      bounds[std::string(name_of(origin_of(fields[0])))] =
          constant_of(
              GetAggregateElement(GetInitializer(origin_of(fields[4])), 0))
              .value_or(0);
    }
  }
  DeleteGlobal(list);
  return bounds;
}

Value keep_file(
    Module device, const std::vector<std::string>& kernels,
    const std::vector<std::string>& command) {
  Module copy = CloneModule(device);
  const Values copies = globals(copy);
  Values variables;
  const auto name_at = [](std::size_t at) {
    return std::string(kVariablePrefix) + std::to_string(at);
  };
  std::size_t at = 0;
  for (Value global : globals(device)) {
    if (Value twin = copies[at++]; has_one_copy(global)) {
      replace_global(
          twin, AddGlobal(
                    copy, GlobalGetValueType(twin),
                    name_at(variables.size()).c_str()));
      variables.push_back(global);
    }
  }
  const std::string bitcode = bitcode_of(copy, kernels);
  Layout layout = GetModuleDataLayout(device);
  at = 0;
  for (Value& variable : variables) {
    // The table must not keep alive what nothing else would.
    const bool is_used =
        GetNamedGlobal(copy, name_at(at++).c_str()) != nullptr ||
        (IsDeclaration(variable) == 0 && GetLinkage(variable) == kExternal);
    const auto bytes = static_cast<std::int64_t>(
        ABISizeOfType(layout, GlobalGetValueType(variable)));
    variable = structure_of(
        {is_used ? variable : ConstNull(pointer()), i64(is_used ? bytes : 0)});
  }
  std::string words;
  for (const std::string& word : command) {
    words += word + '\0';
  }
  return private_constant(
      device, structure_of(
                  {constant_text(device, words), constant_text(device, bitcode),
                   i64(std::ssize(bitcode)),
                   private_constant(device, structure_of(variables)),
                   i64(std::ssize(variables))}));
}

Module read_kept(const std::string& path, const std::string& kernel) {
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

Value reach_kept_variables(Module device) {
  Value table = AddGlobal(device, pointer(), "uncuda_kept_variables");
  SetInitializer(table, ConstNull(pointer()));
  SetVisibility(table, kHidden);
  for (Value function : functions(device)) {
    const Values all = instructions(function);
    for (Value instruction : all) {
      for (int at = 0; at < GetNumOperands(instruction); ++at) {
        if (Value given = GetOperand(instruction, at);
            mentions(given, is_kept_variable)) {
          Builder start(all[0]);
          SetOperand(instruction, at, computed(start, given, table));
        }
      }
    }
  }
  for (Value global : globals(device)) {
    if (IsDeclaration(global) == 0 &&
        mentions(GetInitializer(global), is_kept_variable)) {
      throw std::runtime_error(
          "it has a constant that holds a variable's address");
    }
  }
  return table;
}

}  // namespace uncuda::lowering
