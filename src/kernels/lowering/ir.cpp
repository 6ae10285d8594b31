#include "kernels/lowering/ir.h"

#include <algorithm>
#include <stdexcept>

namespace uncuda::lowering {
namespace {

template <typename Item, typename Next>
std::vector<Item> listed(Item first, const Next& next) {
  std::vector<Item> items;
  for (; first != nullptr; first = next(first)) {
    items.push_back(first);
  }
  return items;
}

Module parse_buffer(Buffer buffer) {
  Module module = nullptr;
  char* message = nullptr;
  if (ParseIRInContext(context(), buffer, &module, &message) != 0) {
    throw std::runtime_error(take(message));
  }
  return module;
}

bool is_derived(Value address) {
  const Opcode kind = opcode(address);
  return kind == kGetElementPtr || kind == kAddrSpaceCast;
}

// Whether a call neither reads nor writes.
bool is_pure(Value call) {
  const unsigned kind = attribute_kind("memory");
  Attribute memory = GetCallSiteEnumAttribute(call, kFunctionIndex, kind);
  if (memory == nullptr && callee(call) != nullptr) {
    memory = GetEnumAttributeAtIndex(callee(call), kFunctionIndex, kind);
  }
  return memory != nullptr && GetEnumAttributeValue(memory) == 0;
}

}  // namespace

Context context() {
  static Context only = ContextCreate();
  return only;
}

std::string take(char* message) {
  std::string text = message == nullptr ? "" : message;
  DisposeMessage(message);
  return text;
}

Module parse(std::string_view source) {
  return parse_buffer(
      CreateMemoryBufferWithMemoryRangeCopy(source.data(), source.size(), ""));
}

Module read_module(const std::string& path) {
  Buffer buffer = nullptr;
  char* message = nullptr;
  if (CreateMemoryBufferWithContentsOfFile(path.c_str(), &buffer, &message) !=
      0) {
    throw std::runtime_error(path + ": " + take(message));
  }
  return parse_buffer(buffer);
}

void verify(Module module, std::string_view after) {
  constexpr unsigned kReturnStatus = 2;
  char* message = nullptr;
  const bool is_broken = VerifyModule(module, kReturnStatus, &message) != 0;
  if (const std::string text = take(message); is_broken) {
    throw std::runtime_error(
        "the code is invalid after " + std::string(after) + ": " +
        text.substr(0, 1000));
  }
}

void run_passes(Module module, const std::string& passes, Machine machine) {
  static PassOptions options = [] {
    PassOptions made = CreatePassBuilderOptions();
    PassBuilderOptionsSetSLPVectorization(made, 1);
    return made;
  }();
  if (Error error = RunPasses(module, passes.c_str(), machine, options)) {
    throw std::runtime_error(GetErrorMessage(error));
  }
}

unsigned llvm_release() {
  unsigned major = 0;
  GetVersion(&major, nullptr, nullptr);
  return major;
}

Values functions(Module module) {
  return listed(GetFirstFunction(module), GetNextFunction);
}

Values globals(Module module) {
  return listed(GetFirstGlobal(module), GetNextGlobal);
}

std::vector<Block> blocks(Value function) {
  return listed(GetFirstBasicBlock(function), GetNextBasicBlock);
}

Values instructions(Block block) {
  return listed(GetFirstInstruction(block), GetNextInstruction);
}

Values instructions(Value function) {
  Values all;
  for (Block block : blocks(function)) {
    const Values own = instructions(block);
    all.insert(all.end(), own.begin(), own.end());
  }
  return all;
}

Values operands(Value user) {
  Values all(GetNumOperands(user));
  for (unsigned at = 0; at < all.size(); ++at) {
    all[at] = GetOperand(user, at);
  }
  return all;
}

Values users(Value value) {
  Values all;
  for (Use use : listed(GetFirstUse(value), GetNextUse)) {
    // LLVM keeps a constant that nothing uses any more.
    if (Value user = GetUser(use); IsConstant(user) == 0 ||
                                   IsAGlobalValue(user) != nullptr ||
                                   !users(user).empty()) {
      all.push_back(user);
    }
  }
  return all;
}

Opcode opcode(Value value) {
  return IsAConstantExpr(value) != nullptr ? GetConstOpcode(value)
                                           : GetInstructionOpcode(value);
}

std::string_view name_of(Value value) {
  std::size_t size = 0;
  const char* name = GetValueName2(value, &size);
  return {name, size};
}

void rename(Value value, std::string_view name) {
  SetValueName2(value, name.data(), name.size());
}

Module module_of(Value instruction) {
  return GetGlobalParent(
      GetBasicBlockParent(GetInstructionParent(instruction)));
}

Value callee(Value instruction) {
  return opcode(instruction) == kCall ? IsAFunction(GetCalledValue(instruction))
                                      : nullptr;
}

std::string_view callee_name(Value instruction) {
  Value function = callee(instruction);
  return function == nullptr ? "" : name_of(function);
}

std::optional<std::int64_t> constant_of(Value value) {
  if (IsAConstantInt(value) == nullptr || bits_of(TypeOf(value)) - 1 >= 64) {
    return {};
  }
  return ConstIntGetSExtValue(value);
}

void replace(Value instruction, Value with) {
  ReplaceAllUsesWith(instruction, with);
  InstructionEraseFromParent(instruction);
}

void replace_global(Value variable, Value with) {
  ReplaceAllUsesWith(variable, with);
  DeleteGlobal(variable);
}

bool mentions(Value value, bool (*is_wanted)(Value)) {
  if (IsAGlobalValue(value) != nullptr) {
    return is_wanted(value);
  }
  return IsConstant(value) != 0 &&
         std::ranges::any_of(operands(value), [=](Value part) {
           return mentions(part, is_wanted);
         });
}

Value origin_of(Value address) {
  while (is_derived(address)) {
    address = GetOperand(address, 0);
  }
  return address;
}

std::vector<std::int64_t> scales_of(
    Value offsetting, Layout layout, std::int64_t& fields) {
  const Values indices = operands(offsetting);
  std::vector<std::int64_t> scales(indices.size());
  scales[0] = 1;
  Type type = GetGEPSourceElementType(offsetting);
  for (std::size_t at = 1; at < indices.size(); ++at) {
    if (at > 1 && GetTypeKind(type) == kStructType) {
      const auto field =
          static_cast<unsigned>(ConstIntGetSExtValue(indices[at]));
      fields += static_cast<std::int64_t>(OffsetOfElement(layout, type, field));
      type = StructGetTypeAtIndex(type, field);
    } else {
      type = at > 1 ? GetElementType(type) : type;
      scales[at] = static_cast<std::int64_t>(ABISizeOfType(layout, type));
    }
  }
  return scales;
}

std::optional<std::int64_t> offset_of(Value address, Layout layout) {
  std::int64_t offset = 0;
  for (; is_derived(address); address = GetOperand(address, 0)) {
    if (opcode(address) == kAddrSpaceCast) {
      continue;
    }
    const auto scales = scales_of(address, layout, offset);
    for (unsigned at = 1; at < scales.size(); ++at) {
      const auto index = constant_of(GetOperand(address, at));
      if (!index || *index != static_cast<std::int32_t>(*index)) {
        return {};
      }
      offset += *index * scales[at];
    }
  }
  return offset;
}

Value address_in(Value instruction) {
  const Opcode kind = opcode(instruction);
  return kind == kLoad || kind == kStore
             ? GetOperand(instruction, kind == kStore ? 1 : 0)
             : nullptr;
}

bool is_division(Opcode kind) {
  return kind == kUDiv || kind == kSDiv || kind == kURem || kind == kSRem;
}

bool has_effect(Value instruction) {
  switch (opcode(instruction)) {
    case kLoad:
      return GetVolatile(instruction) != 0 || GetOrdering(instruction) != 0;
    case kCall:
      return !is_pure(instruction);
    case kStore:
    case kFence:
    case kAtomicCmpXchg:
    case kAtomicRMW:
    case kVAArg:
      return true;
    default:
      return false;
  }
}

bool is_speculatable(Value instruction) {
  const Opcode kind = opcode(instruction);
  if (kind == kCall) {
    return callee(instruction) != nullptr &&
           has_attribute(callee(instruction), "speculatable");
  }
  if (is_division(kind)) {
    const auto divisor = constant_of(GetOperand(instruction, 1)).value_or(0);
    return divisor != 0 && divisor != -1;
  }
  return kind != kLoad && kind != kPhi && !has_effect(instruction);
}

unsigned attribute_kind(std::string_view name) {
  return GetEnumAttributeKindForName(name.data(), name.size());
}

bool has_attribute(Value function, std::string_view name) {
  return GetEnumAttributeAtIndex(
             function, kFunctionIndex, attribute_kind(name)) != nullptr;
}

void add_attribute(Value function, std::string_view name) {
  AddAttributeAtIndex(
      function, kFunctionIndex,
      CreateEnumAttribute(context(), attribute_kind(name), 0));
}

Attribute text_attribute(std::string_view name, std::string_view text) {
  return CreateStringAttribute(
      context(), name.data(), name.size(), text.data(), text.size());
}

void set_metadata(Value instruction, std::string_view kind, Value node) {
  SetMetadata(
      instruction, GetMDKindIDInContext(context(), kind.data(), kind.size()),
      node);
}

Type integer(unsigned bits) {
  return IntTypeInContext(context(), bits);
}

Type pointer() {
  return PointerTypeInContext(context(), 0);
}

Type nothing() {
  return VoidTypeInContext(context());
}

unsigned bits_of(Type type) {
  return GetTypeKind(type) == kIntegerType ? GetIntTypeWidth(type) : 0;
}

bool is_pointer(Value value) {
  return GetTypeKind(TypeOf(value)) == kPointerType;
}

Type signature(Type result, std::vector<Type> parameters) {
  return FunctionType(result, parameters.data(), parameters.size(), 0);
}

Value number(Type type, std::int64_t value) {
  // LLVM wants a value that fits.
  const unsigned spare = bits_of(type) < 64 ? 64 - bits_of(type) : 0;
  return ConstInt(type, value << spare >> spare, 1);
}

Value i32(std::int64_t value) {
  return number(integer(32), value);
}

Value i64(std::int64_t value) {
  return number(integer(64), value);
}

Value declare(Module module, const std::string& name, Type type) {
  Value found = GetNamedFunction(module, name.c_str());
  return found != nullptr ? found : AddFunction(module, name.c_str(), type);
}

Value private_constant(Module module, Value initialiser) {
  Value global = AddGlobal(module, TypeOf(initialiser), "");
  SetInitializer(global, initialiser);
  SetGlobalConstant(global, 1);
  SetLinkage(global, kPrivate);
  SetAlignment(global, 8);
  return global;
}

void keep(Module module, Values kept) {
  if (kept.empty()) {
    return;
  }
  Value list = ConstArray(pointer(), kept.data(), kept.size());
  Value global = AddGlobal(module, TypeOf(list), "llvm.compiler.used");
  SetInitializer(global, list);
  SetLinkage(global, kAppending);
}

void release_kept(Module module) {
  for (const char* name : {"llvm.compiler.used", "llvm.used"}) {
    if (Value list = GetNamedGlobal(module, name)) {
      DeleteGlobal(list);
    }
  }
}

}  // namespace uncuda::lowering
