#include "kernels/lowering/forms.h"

#include <algorithm>

#include "kernels/lowering/builder.h"
#include "kernels/lowering/gang_function.h"
#include "kernels/lowering/retarget.h"
#include "kernels/lowering/spinning.h"
#include "kernels/lowering/symbols.h"

namespace uncuda::lowering {
namespace {

using kernels::Form;

// About ten seconds of LLVM's time.
constexpr std::size_t kMostStretches = 2000;

// The numbers of `index_read_by`.
constexpr unsigned kThreadX = 0;
constexpr unsigned kBlockX = 3;
constexpr unsigned kBlockWidth = 6;

bool may_leave_file(Value instruction, bool is_relocatable) {
  Value function = callee(instruction);
  return function != nullptr ? is_in_another_file(function)
                             : is_relocatable && is_indirect_call(instruction);
}

bool is_index_numbered(Value value, unsigned number) {
  const bool is_widened = opcode(value) == kZExt || opcode(value) == kSExt;
  return index_read_by(is_widened ? GetOperand(value, 0) : value) == number;
}

template <typename Left, typename Right>
bool is_made_of(
    Value value, Opcode kind, const Left& left, const Right& right) {
  if (opcode(value) != kind) {
    return false;
  }
  const Values given = operands(value);
  return (left(given[0]) && right(given[1])) ||
         (left(given[1]) && right(given[0]));
}

bool is_block_start(Value value) {
  return is_made_of(
      value, kMul, [](Value it) { return is_index_numbered(it, kBlockX); },
      [](Value it) { return is_index_numbered(it, kBlockWidth); });
}

bool is_index_in_grid(Value value) {
  return is_made_of(value, kAdd, is_block_start, [](Value it) {
    return is_index_numbered(it, kThreadX);
  });
}

// Whether it sees its place along x only as `blockIdx.x * blockDim.x +
// threadIdx.x`, and shares nothing with its block.
bool can_be_wide(Value function) {
  const auto tells_blocks_apart = [](Value value) {
    return is_index_numbered(value, kThreadX) ||
           is_index_numbered(value, kBlockX) || is_block_start(value);
  };
  return std::ranges::none_of(instructions(function), [&](Value instruction) {
    Value called = callee(instruction);
    const Values given = operands(instruction);
    return is_wait(instruction) || opcode(instruction) == kAlloca ||
           is_indirect_call(instruction) ||
           (called != nullptr && IsDeclaration(called) == 0) ||
           std::ranges::any_of(
               given, [](Value it) { return mentions(it, is_shared); }) ||
           (std::ranges::any_of(given, tells_blocks_apart) &&
            !tells_blocks_apart(instruction) && !is_index_in_grid(instruction));
  });
}

Value describe(
    Module device, const Entry& entry, Value code, Value sites,
    const kernels::CompiledKernel::Sizes& sizes) {
  return private_constant(
      device, structure_of(
                  {constant_text(device, readable(entry.symbol)), code,
                   constant_table(device, entry.parameters), sites,
                   constant_bytes(&sizes, sizeof sizes)}));
}

}  // namespace

Forms::Forms(Module device, Machine machine, bool is_relocatable)
    : device_(device),
      machine_(machine),
      is_relocatable_(is_relocatable),
      waiting_(
          device,
          [=](Value it) {
            return is_wait(it) || may_leave_file(it, is_relocatable);
          }),
      indexing_(device, needs_indices),
      spinning_(device, [](Value it) {
        return is_wait(it) && kind_of_wait(it) == kernels::Wait::kSpin &&
               may_wait_for_other_blocks(
                   GetBasicBlockParent(GetInstructionParent(it)));
      }) {}

std::string Forms::obstacle_in(Value function) const {
  for (Value instruction : instructions(function)) {
    const bool is_indirect = is_indirect_call(instruction);
    if (may_leave_file(instruction, is_relocatable_)) {
      return is_indirect ? "it calls through a pointer, perhaps another file"
                         : "it calls " + readable(callee_name(instruction)) +
                               ", which is in another file";
    }
    if (waiting_.is_entered_by(instruction)) {
      return is_indirect ? "it calls through a pointer, perhaps to a barrier"
                         : "it waits in " + readable(callee_name(instruction)) +
                               ", which cannot be inlined";
    }
    if (is_wait(instruction) && !kind_of_wait(instruction)) {
      return "it chooses between kinds of wait as it runs";
    }
    if (opcode(instruction) == kAlloca &&
        (GetInstructionParent(instruction) != GetFirstBasicBlock(function) ||
         !constant_of(GetOperand(instruction, 0)))) {
      return "it has a local array whose size is not a constant";
    }
    if (!index_read_by(instruction) && names_index(instruction)) {
      return "it uses the address of threadIdx or one of its kin";
    }
  }
  return spins_on_lock(function) ? "it spins on a lock" : "";
}

// Before each call that needs `threadIdx`, stores it where the engine has it.
bool Forms::publish_indices(Value function) const {
  const Values all = instructions(function);
  Values calls;
  std::ranges::copy_if(all, std::back_inserter(calls), [this](Value it) {
    return opcode(it) == kCall &&
           (needs_indices(it) || indexing_.is_entered_by(it));
  });
  if (calls.empty()) {
    return false;
  }
  Value global = GetNamedGlobal(device_, kIndexNames[0]);
  if (global == nullptr) {
    global = AddGlobal(device_, ArrayType(integer(32), 3), kIndexNames[0]);
    SetThreadLocal(global, 1);
  }
  Builder start(all[0]);
  for (std::size_t offset = 0; offset < sizeof(uint3); offset += 4) {
    Value place = start.offset(global, offset);
    Value index = start.load(integer(32), place);
    for (Value call : calls) {
      Builder(call).store(index, place);
    }
  }
  return true;
}

Lowered Forms::lower(const Entry& entry, bool may_use_gangs) const {
  Value thread = entry.function;
  kernels::CompiledKernel::Sizes sizes{};
  sizes.parameters = entry.parameters.size();
  sizes.argument_bytes = entry.argument_bytes;
  sizes.waits_for_other_blocks = spinning_.includes(thread) ? 1 : 0;
  SetLinkage(thread, kInternal);
  const std::string obstacle =
      may_use_gangs ? obstacle_in(thread) : "UNCUDA_SPLIT_KERNELS says so";
  Value none = ConstNull(pointer());
  const auto on_fibers = [&](const std::string& reason) {
    sizes.form = Form::kFibers;
    return Lowered{
        describe(device_, entry, thread, none, sizes), thread, reason};
  };
  if (!obstacle.empty()) {
    return on_fibers(obstacle);
  }
  if (std::ranges::none_of(instructions(thread), has_effect)) {
    sizes.form = Form::kEmpty;
    return {describe(device_, entry, none, none, sizes), none, ""};
  }
  const bool is_wide = !publish_indices(thread) && can_be_wide(thread);
  const Plan plan(thread);
  if (plan.stretches.size() > kMostStretches) {
    return on_fibers(
        "it has so many waits and branches that its loops would take too long "
        "to compile");
  }
  const GangFunction gangs = write_gang_function(plan, entry.symbol + ".gangs");
  SetLinkage(gangs.function, kInternal);
  tune(gangs.function, machine_);
  sizes.form = is_wide ? Form::kWideGangs : Form::kGangs;
  sizes.frame_bytes = gangs.frame_bytes;
  sizes.slot_bytes = gangs.slot_bytes;
  sizes.local_bytes = plan.local_bytes;
  return {
      describe(device_, entry, gangs.function, gangs.sites, sizes),
      gangs.function, ""};
}

}  // namespace uncuda::lowering
