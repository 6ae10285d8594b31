#include "kernels/lowering/meaning.h"

#include <bit>
#include <cmath>

#include "kernels/lowering/builder.h"

namespace uncuda::lowering {
namespace {

Value least_signed(Builder& code, Type type) {
  return code.binary(kShl, number(type, 1), bits_of(type) - 1);
}

// As PTX's `cvt`, through 32 bits for a narrower result. NaN gives 0 from a
// float to 32 bits, and otherwise the top bit.
Value saturated(Builder& code, Value cast) {
  Value real = GetOperand(cast, 0);
  const unsigned bits = std::max(bits_of(TypeOf(cast)), 32U);
  Type type = integer(bits);
  const bool is_signed = callee_name(cast).starts_with("llvm.fptosi");
  const double bound = std::ldexp(1.0, static_cast<int>(bits - is_signed));
  Value top = least_signed(code, type);
  Value least = is_signed ? top : number(type, 0);
  Value result = code.cast(is_signed ? kFPToSI : kFPToUI, real, type);
  const auto where = [&](RealPredicate test, double limit, Value instead) {
    Value holds =
        BuildFCmp(code, test, real, ConstReal(TypeOf(real), limit), "");
    result = code.select(holds, instead, result);
  };
  where(kRealOge, bound, code.binary(kXor, least, -1));
  where(kRealOle, is_signed ? -bound : 0, least);
  const bool is_short = bits == 32 && GetTypeKind(TypeOf(real)) != kDoubleType;
  where(kRealUno, 0, is_short ? number(type, 0) : top);
  return code.resize(result, TypeOf(cast));
}

Value clamped(Builder& code, Value shift) {
  Value value = GetOperand(shift, 0);
  Value count = GetOperand(shift, 1);
  const unsigned bits = bits_of(TypeOf(shift));
  Value beyond = opcode(shift) == kAShr ? code.binary(kAShr, value, bits - 1)
                                        : number(TypeOf(shift), 0);
  return code.select(
      code.compare(kUlt, count, bits), code.binary(opcode(shift), value, count),
      beyond);
}

// CUDA leaves the result of a division by zero open. Here the quotient has all
// bits set, and the remainder is 0. Only the divisor decides, so that threads
// that share it still do.
Value without_trap(Builder& code, Value division) {
  const Opcode kind = opcode(division);
  Type type = TypeOf(division);
  Value divisor = GetOperand(division, 1);
  Value by_zero = code.compare(kEq, divisor, number(type, 0));
  Value negates = kind == kSDiv || kind == kSRem
                      ? code.compare(kEq, divisor, -1)
                      : number(integer(1), 0);
  Value result = code.binary(
      kind, GetOperand(division, 0),
      code.select(
          code.binary(kOr, by_zero, negates), number(type, 1), divisor));
  if (kind == kURem || kind == kSRem) {
    return result;
  }
  return code.select(
      by_zero, number(type, -1),
      code.select(negates, code.binary(kSub, number(type, 0), result), result));
}

using Rewrite = Value (*)(Builder&, Value);

Rewrite rewrite_for(Value instruction) {
  const unsigned bits = bits_of(TypeOf(instruction));
  switch (bits == 0 ? kNoOpcode : opcode(instruction)) {
    case kCall:
      return callee_name(instruction).starts_with("llvm.fpto") ? saturated
                                                               : nullptr;
    case kShl:
    case kLShr:
    case kAShr: {
      const auto count = constant_of(GetOperand(instruction, 1)).value_or(-1);
      return count >= 0 && count < bits ? nullptr : clamped;
    }
    case kUDiv:
    case kSDiv:
    case kURem:
    case kSRem:
      return is_speculatable(instruction) ? nullptr : without_trap;
    default:
      return nullptr;
  }
}

// Lanes pass `__shfl_sync` variables that only one of them has set, and write
// through `__restrict__` pointers what others read after a barrier.
template <typename Remove>
void drop_promises(Value owner, unsigned parameters, const Remove& remove) {
  for (unsigned index = kReturnIndex; index <= parameters; ++index) {
    remove(owner, index, attribute_kind("noundef"));
    remove(owner, index, attribute_kind("noalias"));
  }
}

// Programs read and write local arrays as `float4`, which on a GPU are
// registers.
void align_for_vectors(Value variable) {
  constexpr unsigned kWidest = 16;
  const auto bytes = ABISizeOfType(
      GetModuleDataLayout(module_of(variable)), GetAllocatedType(variable));
  const auto widest = std::bit_floor(std::min<Wide>(bytes, kWidest));
  SetAlignment(variable, std::max<unsigned>(GetAlignment(variable), widest));
}

}  // namespace

void give_gpu_meaning(Module module) {
  for (Value function : functions(module)) {
    if (GetIntrinsicID(function) == 0) {
      drop_promises(
          function, CountParams(function), RemoveEnumAttributeAtIndex);
    }
    for (Value instruction : instructions(function)) {
      if (const Rewrite rewrite = rewrite_for(instruction)) {
        Builder code(instruction);
        replace(instruction, rewrite(code, instruction));
      } else if (opcode(instruction) == kCall) {
        drop_promises(
            instruction, GetNumArgOperands(instruction),
            RemoveCallSiteEnumAttribute);
      } else if (opcode(instruction) == kLoad) {
        set_metadata(instruction, "noundef", nullptr);
      } else if (opcode(instruction) == kAlloca) {
        align_for_vectors(instruction);
      }
    }
  }
}

}  // namespace uncuda::lowering
