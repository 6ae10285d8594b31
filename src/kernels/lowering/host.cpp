#include "kernels/lowering/host.h"

#include <array>
#include <map>
#include <stdexcept>

#include "kernels/lowering/builder.h"
#include "kernels/lowering/retarget.h"
#include "kernels/lowering/symbols.h"

namespace uncuda::lowering {
namespace {

// Under other names, since a CUDA build of torch has loaded the real ones.
constexpr std::array<std::pair<const char*, const char*>, 3> kEngineCalls{{
    {"__cudaPushCallConfiguration", "uncuda_push_configuration"},
    {"__cudaPopCallConfiguration", "uncuda_pop_configuration"},
    {"cudaLaunchKernel", "uncuda_launch_kernel"},
}};

// Both calls take a handle, the host's address, and the name on the device.
std::map<std::string, Value> registered(Module module, const char* function) {
  std::map<std::string, Value> calls;
  Value found = GetNamedFunction(module, function);
  for (Value call : found == nullptr ? Values{} : users(found)) {
    std::size_t size = 0;
    calls[GetAsString(GetInitializer(origin_of(GetOperand(call, 2))), &size)] =
        call;
  }
  return calls;
}

// So that a static constructor of the same file can launch a kernel.
void register_early(Module module) {
  constexpr int kFirstPriority = 101;
  Value list = GetNamedGlobal(module, "llvm.global_ctors");
  if (list == nullptr) {
    return;
  }
  Values entries = operands(GetInitializer(list));
  for (Value& entry : entries) {
    if (Values fields = operands(entry);
        name_of(fields[1]) == "__cuda_module_ctor") {
      fields[0] = i32(kFirstPriority);
      entry = ConstStructInContext(context(), fields.data(), fields.size(), 0);
    }
  }
  if (!entries.empty()) {
    SetInitializer(
        list, ConstArray(TypeOf(entries[0]), entries.data(), entries.size()));
  }
}

void leave_cuda_runtime(Module module) {
  for (Value function : functions(module)) {
    rename(function, without_stub_prefix(name_of(function)));
    const std::string_view name = name_of(function);
    if (name.starts_with("__cudaRegister") ||
        name.starts_with("__cudaUnregister")) {
      for (Value call : users(function)) {
        if (TypeOf(call) != nothing()) {
          ReplaceAllUsesWith(call, ConstNull(TypeOf(call)));
        }
        InstructionEraseFromParent(call);
      }
    }
  }
  for (const auto& [theirs, ours] : kEngineCalls) {
    if (Value function = GetNamedFunction(module, theirs)) {
      ReplaceAllUsesWith(
          function, declare(module, ours, GlobalGetValueType(function)));
    }
  }
}

bool has_lambda(const std::string& symbol) {
  const std::string name = readable(symbol);
  return name.find("{lambda") != std::string::npos ||
         name.find("$_") != std::string::npos;
}

}  // namespace

std::string description_of(const std::string& kernel) {
  return kernel + ".description";
}

Host::Host(Module module, Module device) : module_(module) {
  share_variables(device);
  register_kernels(device);
  leave_cuda_runtime(module);
  register_early(module);
}

Value Host::import(Value global) {
  const Linkage linkage = GetLinkage(global);
  if (linkage == kInternal || linkage == kPrivate) {
    rename(global, "uncuda." + std::string(name_of(global)));
    SetLinkage(global, kExternal);
    to_make_internal_.emplace_back(name_of(global));
  }
  const std::string name(name_of(global));
  if (Value namesake = GetNamedGlobal(module_, name.c_str())) {
    rename(namesake, "");
  }
  return AddGlobal(module_, GlobalGetValueType(global), name.c_str());
}

void Host::share_variables(Module device) {
  const auto variables = registered(module_, "__cudaRegisterVar");
  for (Value global : globals(device)) {
    const std::string name(name_of(global));
    if (const auto call = variables.find(name); call != variables.end()) {
      Value shadow = origin_of(GetOperand(call->second, 1));
      replace_global(shadow, import(global));
    } else if (
        Value shadow = GetNamedGlobal(module_, name.c_str());
        shadow != nullptr && IsDeclaration(global) != 0 && !is_index(global) &&
        GetLinkage(shadow) == kInternal) {
      replace_global(shadow, import(global));
    }
  }
  // A shadow that is left has no value. clang drops a constant that no kernel
  // reads.
  for (const auto& [name, call] : variables) {
    if (Value shadow = GetOperand(call, 1);
        IsGlobalConstant(shadow) != 0 && users(shadow).size() > 1) {
      throw std::runtime_error(
          "only the host reads the device's constant " + readable(name));
    }
  }
  // A function for both sides may name them on the host, where they are zero.
  for (const char* name : kIndexNames) {
    Value index = GetNamedGlobal(module_, name);
    if (index != nullptr && IsDeclaration(index) != 0 &&
        IsThreadLocal(index) == 0) {
      SetInitializer(index, ConstNull(GlobalGetValueType(index)));
      SetLinkage(index, kInternal);
    }
  }
}

void Host::register_kernels(Module device) {
  for (const auto& [name, call] :
       registered(module_, "__cudaRegisterFunction")) {
    if (find_kernel(device, name) != nullptr) {
      kernels_.push_back(name);
      const std::string& description =
          to_make_internal_.emplace_back(description_of(name));
      Builder(call).call(
          "uncuda_register_kernel", nothing(),
          {GetOperand(call, 1),
           AddGlobal(module_, integer(8), description.c_str())});
      const std::string& source =
          to_make_internal_.emplace_back(description_of(source_of(name)));
      Builder(call).call(
          "uncuda_register_source", nothing(),
          {GetOperand(call, 1),
           AddGlobal(module_, integer(8), source.c_str())});
    } else if (has_lambda(name)) {
      // Lambdas are numbered, so the others may stand for the wrong ones.
      throw std::runtime_error(
          "the host has the kernel " + readable(name) +
          ", and the device does not; no lambda before it may depend on "
          "__CUDA_ARCH__");
    }
  }
}

void Host::add_kernels(const std::vector<std::string>& kernels) {
  for (const std::string& kernel : kernels) {
    if (std::ranges::count(kernels_, kernel) == 0) {
      kernels_.push_back(kernel);
      to_make_internal_.push_back(description_of(kernel));
      to_make_internal_.push_back(description_of(source_of(kernel)));
    }
  }
}

void Host::describe(const std::string& kernel, Value description) {
  if (Value declared = GetNamedGlobal(
          GetGlobalParent(description), description_of(kernel).c_str())) {
    replace_global(declared, description);
  }
  SetLinkage(description, kExternal);
  rename(description, description_of(kernel));
}

void Host::absorb(Module device) {
  if (LinkModules2(module_, device) != 0) {
    throw std::runtime_error("the host's and the device's code do not link");
  }
  for (const std::string& name : to_make_internal_) {
    SetLinkage(GetNamedGlobal(module_, name.c_str()), kInternal);
  }
  run_passes(module_, "globaldce");
}

}  // namespace uncuda::lowering
