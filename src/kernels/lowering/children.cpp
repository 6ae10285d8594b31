#include "kernels/lowering/children.h"

#include "kernels/lowering/builder.h"
#include "kernels/lowering/host.h"
#include "kernels/lowering/symbols.h"

namespace uncuda::lowering {
namespace {

// As `cudaLaunchKernel` takes them.
Value addresses_of_arguments(Value call) {
  Value caller = GetBasicBlockParent(GetInstructionParent(call));
  Builder start(GetFirstInstruction(GetFirstBasicBlock(caller)));
  Builder code(call);
  const unsigned count = GetNumArgOperands(call);
  Value list = BuildAlloca(start, ArrayType(pointer(), count + 1), "");
  for (unsigned at = 0; at < count; ++at) {
    Value address = GetOperand(call, at);
    if (GetCallSiteEnumAttribute(call, at + 1, attribute_kind("byval")) ==
        nullptr) {
      Value value = address;
      address = BuildAlloca(start, TypeOf(value), "");
      code.store(value, address);
    }
    code.store(address, code.element(pointer(), list, i64(at)));
  }
  return list;
}

}  // namespace

std::vector<std::string> launch_children(Module device) {
  std::vector<std::string> defined;
  for (Value copy : functions(device)) {
    const std::string kernel = without_stub_prefix(name_of(copy));
    if (kernel == name_of(copy)) {
      continue;
    }
    if (IsDeclaration(copy) == 0) {
      SetLinkage(copy, kInternal);
      // It is an instance of a template that the host does not launch.
      if (GetNamedFunction(device, kernel.c_str()) == nullptr) {
        rename(copy, kernel);
      }
    }
    if (users(copy).empty()) {
      continue;
    }
    // The engine knows another file's kernel by the address of its host stub.
    const bool is_here = find_kernel(device, kernel) != nullptr;
    Value key = AddGlobal(
        device, integer(8),
        (is_here ? description_of(kernel) : kernel).c_str());
    if (is_here) {
      defined.push_back(kernel);
    }
    for (Value call : users(copy)) {
      Value arguments = addresses_of_arguments(call);
      Builder(call).call(
          "uncuda_name_child", nothing(),
          {key, is_here ? key : ConstNull(pointer()), arguments});
      InstructionEraseFromParent(call);
    }
  }
  return defined;
}

}  // namespace uncuda::lowering
