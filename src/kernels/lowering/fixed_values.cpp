#include "kernels/lowering/fixed_values.h"

#include "kernels/engine/compiled.h"
#include "kernels/lowering/flatten.h"
#include "kernels/lowering/retarget.h"

namespace uncuda::lowering {
namespace {

// Otherwise LLVM would look a thread-local address up again at each use, and
// take more loads out of a loop than it has registers.
void find_shared(Builder& code, Value function, Translation& fixed) {
  Layout layout = GetModuleDataLayout(GetGlobalParent(function));
  for (Value instruction : instructions(function)) {
    for (Value address : operands(instruction)) {
      Value array = origin_of(address);
      if (IsConstant(address) == 0 || !is_shared(array) ||
          TypeOf(address) != pointer() || fixed.contains(address)) {
        continue;
      }
      if (!fixed.contains(array)) {
        fixed[array] = laundered(code, array);
      }
      if (const auto offset = offset_of(address, layout);
          address != array && offset) {
        fixed[address] = code.offset(fixed[array], i64(*offset));
      }
    }
  }
}

}  // namespace

Translation write_fixed_values(
    Builder& code, const Plan& plan, Value schedule) {
  using kernels::Schedule;
  const auto field = [&](std::size_t offset, Type type) {
    return code.load(type, code.offset(schedule, offset));
  };
  constexpr std::array kIndexFields{
      offsetof(Schedule, block_index), offsetof(Schedule, block_size),
      offsetof(Schedule, grid_size)};
  Translation fixed{
      {GetParam(plan.function, 0),
       field(offsetof(Schedule, arguments), pointer())}};
  find_shared(code, plan.function, fixed);
  const Bases known(code, plan, fixed, nullptr);
  for (const Piece* piece : plan.flow.pieces) {
    for (Value value : piece->code) {
      if (opcode(value) == kAlloca) {
        fixed[value] = code.offset(
            field(offsetof(Schedule, locals), pointer()),
            plan.local_offsets.at(value));
      } else if (
          plan.shapes[value].kind != Shape::kFixed || !plan.is_needed(value)) {
        continue;
      } else if (const auto index = index_read_by(value)) {
        fixed[value] = field(
            kIndexFields[(*index / 3) - 1] + (*index % 3 * sizeof(unsigned)),
            integer(32));
      } else {
        fixed[value] = code.copy(value, [&](Value it) { return known[it]; });
      }
    }
  }
  return fixed;
}

}  // namespace uncuda::lowering
