#include "kernels/lowering/retarget.h"

#include <uncuda/kernels/engine.h>

#include <algorithm>
#include <stdexcept>

#include "kernels/lowering/builder.h"
#include "kernels/lowering/symbols.h"

namespace uncuda::lowering {
namespace {

constexpr unsigned kSharedSpace = 3;
constexpr std::string_view kScratchName = "uncuda.scratch";

bool is_for_apple(Module module) {
  return std::string_view(GetTarget(module)).find("apple") != std::string::npos;
}

// One for each library, which all `extern __shared__` arrays stand for.
Value dynamic_shared(Module module) {
  constexpr const char* kName = "uncuda.dynamic_shared";
  if (Value found = GetNamedGlobal(module, kName)) {
    return found;
  }
  Value memory =
      add_shared(module, ArrayType(integer(8), kernels::kMaxSharedBytes), 1024);
  rename(memory, kName);
  SetLinkage(memory, kWeakOdr);
  SetVisibility(memory, kHidden);
  if (!is_for_apple(module)) {
    SetComdat(memory, GetOrInsertComdat(module, kName));
  }
  return memory;
}

Value in_host_memory(Module module, Value old) {
  const std::string name(name_of(old));
  rename(old, "");
  Value made = AddGlobal(module, GlobalGetValueType(old), name.c_str());
  SetAlignment(made, GetAlignment(old));
  SetThreadLocal(made, is_index(made) ? 1 : 0);
  if (IsDeclaration(old) == 0) {
    SetInitializer(made, GetInitializer(old));
    SetLinkage(made, GetLinkage(old));
    // Later releases call `__constant__` so, though the host may write it.
    SetGlobalConstant(
        made, IsGlobalConstant(old) != 0 && IsExternallyInitialized(old) == 0);
  }
  return made;
}

bool is_in_shared_space(Value global) {
  return GetPointerAddressSpace(TypeOf(global)) == kSharedSpace;
}

// clang makes a constant of `float* buffers[] = {a, b}`, but each thread of the
// host has shared variables of its own.
void build_where_used(Value table) {
  for (Value user : users(table)) {
    if (IsAInstruction(user) == nullptr || opcode(user) == kPhi) {
      throw std::runtime_error(
          readable(name_of(table)) + " holds the address of a shared variable");
    }
    Value function = GetBasicBlockParent(GetInstructionParent(user));
    Builder start(GetFirstInstruction(GetFirstBasicBlock(function)));
    Value copy = BuildAlloca(start, GlobalGetValueType(table), "");
    SetAlignment(copy, std::max(GetAlignment(table), 8U));
    Builder(user).store(GetInitializer(table), copy);
    for (int at = 0; at < GetNumOperands(user); ++at) {
      if (GetOperand(user, at) == table) {
        SetOperand(user, at, copy);
      }
    }
  }
  DeleteGlobal(table);
}

// Before release 18, LLVM aligns `__int128` less on x86 than CUDA does.
void refuse_other_layout(Module device, Layout host) {
  for (Value function : functions(device)) {
    for (Value instruction : instructions(function)) {
      Type type = opcode(instruction) == kGetElementPtr
                      ? GetGEPSourceElementType(instruction)
                      : pointer();
      if (GetTypeKind(type) == kStructType &&
          ABIAlignmentOfType(host, type) !=
              ABIAlignmentOfType(GetModuleDataLayout(device), type)) {
        throw std::runtime_error(
            "a structure with an __int128 needs clang 18 or later");
      }
    }
  }
}

// A declaration is made anew too, since NVPTX's say that they are nearby.
void move_to_host_memory(Module module, Value old) {
  const unsigned space = GetPointerAddressSpace(TypeOf(old));
  if (space == 0 && IsDeclaration(old) == 0) {
    SetComdat(old, nullptr);
    return;
  }
  Value made =
      space != kSharedSpace ? in_host_memory(module, old)
      : IsDeclaration(old) != 0
          ? dynamic_shared(module)
          : add_shared(module, GlobalGetValueType(old), GetAlignment(old));
  const std::string_view name = name_of(old);
  if (space == kSharedSpace && IsDeclaration(old) == 0 &&
      (name.find("6uncuda") != std::string::npos ||
       name.find("18cooperative_groups") != std::string::npos)) {
    rename(made, kScratchName);
  }
  replace_global(old, ConstPointerCast(made, TypeOf(old)));
}

// On the device `long double` is `double`, so `expl` must be `exp`.
void shorten_long_double(Module module, Value function) {
  const std::string name(name_of(function));
  Type type = GlobalGetValueType(function);
  if (IsDeclaration(function) == 0 || !name.ends_with('l') ||
      CountParams(function) == 0 ||
      GetTypeKind(TypeOf(GetParam(function, 0))) != kDoubleType) {
    return;
  }
  if (const std::string shorter = name.substr(0, name.size() - 1);
      is_in_host_library(name) && is_in_host_library(shorter)) {
    ReplaceAllUsesWith(function, declare(module, shorter, type));
  }
}

// clang leaves them as calls, which would keep a punned variable in memory.
void use_memory_intrinsic(Value call) {
  const std::string_view name = callee_name(call);
  if ((name != "memcpy" && name != "memmove" && name != "memset") ||
      GetNumArgOperands(call) != 3) {
    return;
  }
  Builder code(call);
  const Values given = operands(call);
  if (name == "memset") {
    BuildMemSet(code, given[0], code.resize(given[1], integer(8)), given[2], 1);
  } else if (name == "memcpy") {
    BuildMemCpy(code, given[0], 1, given[1], 1, given[2]);
  } else {
    BuildMemMove(code, given[0], 1, given[1], 1, given[2]);
  }
  replace(call, given[0]);
}

void remove_text_attribute(Value function, std::string_view name) {
  RemoveStringAttributeAtIndex(
      function, kFunctionIndex, name.data(), name.size());
}

std::string family_of(const std::string& triple) {
  return triple.starts_with("x86")   ? "X86"
         : triple.starts_with("ppc") ? "PowerPC"
                                     : "AArch64";
}

}  // namespace

Machine machine_for(Module host) {
  const std::string triple = GetTarget(host);
  const std::string family = family_of(triple);
  for (const char* part : {"TargetInfo", "Target", "TargetMC"}) {
    const std::string name = "LLVMInitialize" + family + part;
    Function<void>(name.c_str())();
  }
  Target target = nullptr;
  char* message = nullptr;
  if (GetTargetFromTriple(triple.c_str(), &target, &message) != 0) {
    throw std::runtime_error(triple + ": " + take(message));
  }
  constexpr unsigned kAggressive = 3;
  constexpr unsigned kPositionIndependent = 2;
  // A cross-compiler's code is for any processor of its family.
  const bool runs_here = family == family_of(take(GetDefaultTargetTriple()));
  return CreateTargetMachine(
      target, triple.c_str(),
      runs_here ? take(GetHostCPUName()).c_str() : "generic",
      runs_here ? take(GetHostCPUFeatures()).c_str() : "", kAggressive,
      kPositionIndependent, 0);
}

void tune(Value function, Machine machine) {
  for (Attribute attribute :
       {text_attribute("target-cpu", take(GetTargetMachineCPU(machine))),
        text_attribute(
            "target-features", take(GetTargetMachineFeatureString(machine))),
        text_attribute("no-trapping-math", "true")}) {
    AddAttributeAtIndex(function, kFunctionIndex, attribute);
  }
  add_attribute(function, "nounwind");
  // So that an access through one is not left out, but reported.
  add_attribute(function, "null_pointer_is_valid");
}

void retarget(Module device, Module host, Machine machine) {
  SetTarget(device, GetTarget(host));
  refuse_other_layout(device, GetModuleDataLayout(host));
  SetDataLayout(device, GetDataLayoutStr(host));
  release_kept(device);
  for (Value global : globals(device)) {
    if (IsDeclaration(global) == 0 &&
        mentions(GetInitializer(global), is_in_shared_space)) {
      build_where_used(global);
    }
  }
  for (Value global : globals(device)) {
    move_to_host_memory(device, global);
  }
  const unsigned convergent = attribute_kind("convergent");
  for (Value function : functions(device)) {
    if (GetIntrinsicID(function) != 0) {
      continue;
    }
    SetFunctionCallConv(function, 0);
    SetComdat(function, nullptr);
    RemoveEnumAttributeAtIndex(function, kFunctionIndex, convergent);
    remove_text_attribute(function, "frame-pointer");
    tune(function, machine);
    shorten_long_double(device, function);
    for (Value instruction : instructions(function)) {
      if (opcode(instruction) == kCall) {
        RemoveCallSiteEnumAttribute(instruction, kFunctionIndex, convergent);
        use_memory_intrinsic(instruction);
      }
    }
  }
}

Value add_shared(Module module, Type type, unsigned alignment) {
  Value memory = AddGlobal(module, type, "uncuda.shared");
  SetInitializer(memory, ConstNull(type));
  SetLinkage(memory, kInternal);
  // macOS takes thread-local variables from malloc, whatever they ask for.
  SetAlignment(
      memory, is_for_apple(module) ? std::min(alignment, 16U) : alignment);
  SetThreadLocal(memory, 1);
  // Or LLVM would make it a local variable of the one function that uses it.
  SetExternallyInitialized(memory, 1);
  return memory;
}

bool is_index(Value global) {
  return IsAGlobalVariable(global) != nullptr &&
         std::ranges::count(kIndexNames, name_of(global)) != 0;
}

bool is_scratch(Value shared) {
  return name_of(shared).starts_with(kScratchName);
}

bool is_shared(Value global) {
  return IsAGlobalVariable(global) != nullptr && IsThreadLocal(global) != 0 &&
         !is_index(global);
}

std::string gpu_code_in(Value instruction) {
  if (opcode(instruction) == kCall &&
      IsAInlineAsm(GetCalledValue(instruction)) != nullptr) {
    const std::string text =
        take(PrintValueToString(GetCalledValue(instruction)));
    const std::size_t open = text.find('"');
    const std::size_t size = text.find('"', open + 1) + 1 - open;
    return size == 2 ? "" : "inline PTX " + text.substr(open, size);
  }
  const std::string_view name = callee_name(instruction);
  return std::string(name.starts_with("llvm.nvvm.") ? name : "");
}

void refuse_gpu_code(Module device) {
  for (Value function : functions(device)) {
    for (Value instruction : instructions(function)) {
      if (const std::string what = gpu_code_in(instruction); !what.empty()) {
        throw std::runtime_error(
            what + " in " + readable(name_of(function)) +
            " cannot run on the virtual GPU; write it with CUDA's C++ "
            "intrinsics");
      }
    }
  }
}

}  // namespace uncuda::lowering
