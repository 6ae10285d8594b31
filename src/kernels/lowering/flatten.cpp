#include "kernels/lowering/flatten.h"

#include <algorithm>
#include <map>
#include <span>
#include <stdexcept>

#include "kernels/lowering/builder.h"
#include "kernels/lowering/reach.h"
#include "kernels/lowering/retarget.h"
#include "kernels/lowering/symbols.h"

namespace uncuda::lowering {
namespace {

// Not `instcombine`, which respells the arithmetic on indices that shapes.h
// follows, and differently in each release.
const std::string kTidy = "sroa,early-cse<memssa>,instsimplify,simplifycfg";

void inline_what_concerns_threads(Module device) {
  const Reach concerned(device, [](Value instruction) {
    return is_wait(instruction) || needs_indices(instruction) ||
           (address_in(instruction) && GetVolatile(instruction) != 0);
  });
  for (Value function : functions(device)) {
    // `#pragma unroll` is for a GPU. Here each copy of a wait costs two loops.
    for (Block block : blocks(function)) {
      set_metadata(GetBasicBlockTerminator(block), "llvm.loop", nullptr);
    }
    if (concerned.includes(function)) {
      inline_always(function);
    }
  }
  run_passes(
      device, "globaldce,cgscc(devirt<4>(inline,function(" + kTidy + ")))");
}

bool is_only_read(Value address) {
  return std::ranges::all_of(users(address), [&](Value user) {
    return opcode(user) == kLoad ||
           (opcode(user) == kGetElementPtr && is_only_read(user)) ||
           (callee_name(user).starts_with("llvm.memcpy") &&
            GetOperand(user, 0) != address);
  });
}

// Lays a parameter out after the others, and gives what the kernel is passed.
Value receive(Entry& entry, Builder& code, Value kernel, unsigned index) {
  Layout layout = GetModuleDataLayout(GetGlobalParent(kernel));
  Value parameter = GetParam(kernel, index);
  const auto attribute = [&](const char* name) {
    return GetEnumAttributeAtIndex(kernel, index + 1, attribute_kind(name));
  };
  Attribute in_memory = attribute("byval");
  Type type = in_memory ? GetTypeAttributeValue(in_memory) : TypeOf(parameter);
  const std::uint64_t alignment =
      in_memory && attribute("align")
          ? GetEnumAttributeValue(attribute("align"))
          : ABIAlignmentOfType(layout, type);
  const std::uint64_t offset = aligned(entry.argument_bytes, alignment);
  const std::uint64_t bytes = ABISizeOfType(layout, type);
  if (offset + bytes > kernels::kMaxArgumentBytes) {
    throw std::runtime_error(
        "the parameters of " + readable(entry.symbol) + " take more than " +
        std::to_string(kernels::kMaxArgumentBytes) + " bytes, CUDA's limit");
  }
  entry.parameters.push_back(
      {static_cast<std::uint32_t>(offset), static_cast<std::uint32_t>(bytes)});
  entry.argument_bytes = offset + bytes;
  Value address = code.offset(GetParam(entry.function, 0), offset);
  if (in_memory == nullptr) {
    return code.load(type, address);
  }
  // Then the threads need no copies of their own.
  if (is_only_read(parameter)) {
    RemoveEnumAttributeAtIndex(kernel, index + 1, attribute_kind("byval"));
  }
  return address;
}

void call_kernel(Entry& entry, Value kernel) {
  Builder code(AppendBasicBlockInContext(context(), entry.function, ""));
  Values arguments;
  for (unsigned index = 0; index < CountParams(kernel); ++index) {
    arguments.push_back(receive(entry, code, kernel, index));
  }
  Value call = code.call(kernel, arguments);
  for (unsigned index = 1; index <= arguments.size(); ++index) {
    if (Attribute in_memory =
            GetEnumAttributeAtIndex(kernel, index, attribute_kind("byval"))) {
      AddCallSiteAttribute(call, index, in_memory);
    }
  }
  BuildRetVoid(code);
  inline_always(kernel);
}

// The value that was put into a structure at the place that is taken out, or
// null. `instsimplify` does not look into nested ones.
Value member_taken_by(Value value) {
  std::vector<unsigned> path;
  while (opcode(value) == kExtractValue ||
         (opcode(value) == kInsertValue && !path.empty())) {
    const std::span own(GetIndices(value), GetNumIndices(value));
    const auto [in_own, in_path] = std::ranges::mismatch(own, path);
    unsigned operand = 0;
    if (opcode(value) == kExtractValue) {
      path.insert(path.begin(), own.begin(), own.end());
    } else if (in_own == own.end()) {
      path.erase(path.begin(), in_path);
      operand = 1;
    } else if (in_path == path.end()) {
      return nullptr;
    }
    value = GetOperand(value, operand);
  }
  for (const unsigned index : path) {
    if (value == nullptr || IsConstant(value) == 0) {
      return nullptr;
    }
    value = GetAggregateElement(value, index);
  }
  return value;
}

void dissolve_structures(Value function) {
  for (Value instruction : instructions(function)) {
    if (opcode(instruction) == kExtractValue) {
      if (Value member = member_taken_by(instruction)) {
        replace(instruction, member);
      }
    }
  }
}

// Answers `__isShared` for a shared variable, and for a pointer that the kernel
// was given. libcu++ asks at each copy and atomic operation.
void settle_address_spaces(Value function) {
  for (Value call : instructions(function)) {
    if (callee_name(call) != "_ZN6uncuda7kernels9is_sharedEPKvS2_") {
      continue;
    }
    Value origin = origin_of(GetOperand(call, 0));
    const bool is_given =
        opcode(origin) == kLoad &&
        origin_of(address_in(origin)) == GetParam(function, 0);
    if (is_given || is_shared(origin)) {
      replace(call, number(TypeOf(call), is_given ? 0 : -1));
    }
  }
}

void erase_hints(Value function) {
  for (Value instruction : instructions(function)) {
    for (const char* hint :
         {"llvm.lifetime.", "llvm.assume", "llvm.experimental.noalias.",
          "llvm.dbg."}) {
      if (callee_name(instruction).starts_with(hint)) {
        InstructionEraseFromParent(instruction);
        break;
      }
    }
  }
}

}  // namespace

void inline_always(Value function) {
  for (const char* name : {"noinline", "optnone"}) {
    RemoveEnumAttributeAtIndex(function, kFunctionIndex, attribute_kind(name));
  }
  add_attribute(function, "alwaysinline");
}

void load_indices_once(Value function) {
  const Values all = instructions(function);
  Value start = *std::ranges::find_if(
      all, [](Value instruction) { return opcode(instruction) != kAlloca; });
  // It stays in place while the loads around it are replaced.
  Value anchor = Builder(start).freeze(i32(0));
  Builder code(anchor);
  std::map<unsigned, Value> loaded;
  for (Value instruction : all) {
    if (const auto index = index_read_by(instruction)) {
      Value& once = loaded[*index];
      if (once == nullptr) {
        Value global = origin_of(address_in(instruction));
        once = code.load(
            integer(32), code.offset(global, *index % 3 * sizeof(unsigned)));
      }
      replace(instruction, once);
    }
  }
  InstructionEraseFromParent(anchor);
}

std::optional<unsigned> index_read_by(Value instruction) {
  if (opcode(instruction) != kLoad || bits_of(TypeOf(instruction)) != 32) {
    return {};
  }
  Value global = origin_of(address_in(instruction));
  if (!is_index(global)) {
    return {};
  }
  const auto offset = offset_of(
      address_in(instruction), GetModuleDataLayout(module_of(instruction)));
  if (offset != 0 && offset != 4 && offset != 8) {
    return {};
  }
  const auto variable =
      std::ranges::find(kIndexNames, name_of(global)) - kIndexNames.begin();
  return (3 * variable) + (offset.value_or(0) / 4);
}

std::vector<Entry> flatten(
    Module device, const std::vector<std::string>& kernels, Machine machine) {
  std::vector<std::pair<std::string, Value>> defined;
  for (const std::string& symbol : kernels) {
    Value kernel = find_kernel(device, symbol);
    SetVisibility(kernel, 0);
    SetLinkage(kernel, kExternal);
    defined.emplace_back(symbol, kernel);
  }
  inline_what_concerns_threads(device);
  std::vector<Entry> entries;
  for (const auto& [symbol, kernel] : defined) {
    Entry& entry = entries.emplace_back(symbol);
    entry.function = AddFunction(
        device, (symbol + ".thread").c_str(),
        signature(nothing(), {pointer()}));
    tune(entry.function, machine);
    call_kernel(entry, kernel);
    SetLinkage(kernel, kInternal);
  }
  run_passes(device, "always-inline,globaldce,function(sroa)");
  for (const Entry& entry : entries) {
    load_indices_once(entry.function);
    dissolve_structures(entry.function);
    settle_address_spaces(entry.function);
  }
  const std::string unroll =
      kTidy + ",sccp,loop-simplify,lcssa,loop(loop-unroll-full),";
  run_passes(
      device,
      "function(lower-expect," + unroll + unroll + kTidy + ",adce," +
          (llvm_release() < 19 ? "lowerswitch" : "lower-switch") +
          ",break-crit-edges)",
      machine);
  for (const Entry& entry : entries) {
    load_indices_once(entry.function);
    erase_hints(entry.function);
  }
  return entries;
}

}  // namespace uncuda::lowering
