// "Room" is how far a value can move, in the direction of its stride, before
// something that was computed from it stops being right.
#include "kernels/lowering/bases.h"

#include <algorithm>
#include <cstdlib>

namespace uncuda::lowering {
namespace {

// Makes signed numbers compare as unsigned ones.
Value biased(Builder& code, Value value) {
  Value top =
      code.binary(kShl, number(TypeOf(value), 1), bits_of(TypeOf(value)) - 1);
  return code.binary(kXor, value, top);
}

}  // namespace

Value Bases::operator[](Value value) const {
  for (const Translation* known : {&bases_, &fixed_}) {
    if (const auto found = known->find(value); found != known->end()) {
      return found->second;
    }
  }
  return value;
}

Value Bases::at(Builder& code, Value value, Value rank) const {
  const std::int64_t stride = plan_.shapes[value].stride;
  Value base = (*this)[value];
  if (stride == 0) {
    return base;
  }
  if (is_pointer(value)) {
    return code.offset(base, code.binary(kMul, rank, stride));
  }
  return code.binary(
      kAdd, base, code.binary(kMul, code.resize(rank, TypeOf(value)), stride));
}

// Frozen, since it may come from code that the first thread would not run.
Value Bases::at_first(Value value) {
  Value first = at(code_, value, first_);
  return code_.freeze(
      is_pointer(first) ? code_.cast(kPtrToInt, first, integer(64)) : first);
}

Value Bases::base_for(Value instruction, Value at_first) {
  Value rank = code_.resize(first_, TypeOf(instruction));
  return code_.binary(
      kSub, at_first,
      code_.binary(kMul, rank, plan_.shapes[instruction].stride));
}

void Bases::limit(Value room, std::int64_t stride) {
  Value threads =
      code_.binary(kUDiv, code_.resize(room, integer(64)), std::abs(stride));
  further_ = further_ == nullptr ? threads : code_.least(further_, threads);
}

Value Bases::room_before_wrap(
    Value first, std::int64_t stride, bool is_signed) {
  Value from_least = is_signed ? biased(code_, first) : first;
  return stride > 0 ? code_.binary(kXor, from_least, -1) : from_least;
}

Value Bases::room_in_period(Value instruction, Value first) {
  const Opcode kind = opcode(instruction);
  if (const auto period = period_of(instruction);
      period && !is_division(kind)) {
    Value last = number(TypeOf(first), period->length - 1);
    return code_.binary(kSub, last, code_.binary(kAnd, first, last));
  }
  const bool is_signed = kind == kSDiv || kind == kSRem;
  Value divisor = (*this)[GetOperand(instruction, 1)];
  Value rest = code_.binary(is_signed ? kSRem : kURem, first, divisor);
  Value last = code_.binary(kSub, divisor, 1);
  // A negative number steps just after a multiple, and not on reaching one.
  Value zero = number(TypeOf(first), 0);
  if (is_signed) {
    last = code_.select(
        code_.compare(kSlt, divisor, zero), code_.binary(kXor, divisor, -1),
        last);
    last = code_.select(code_.compare(kSlt, first, zero), zero, last);
  }
  return code_.least(
      code_.binary(kSub, last, rest), room_before_wrap(first, 1, is_signed));
}

void Bases::compute(Value instruction) {
  const Opcode kind = opcode(instruction);
  Values given = operands(instruction);
  const auto base_of = [this](Value value) { return (*this)[value]; };
  const auto is_common = [this](Value value) {
    return plan_.shapes[value].is_common();
  };
  Value base = nullptr;
  if (kind == kAlloca) {
    base = fixed_.at(instruction);
  } else if (std::ranges::all_of(given, is_common)) {
    base = code_.copy(instruction, base_of);
  } else if (kind == kSelect) {
    base =
        code_.select(base_of(given[0]), base_of(given[1]), base_of(given[2]));
  } else if (kind == kFreeze) {
    base = code_.freeze(base_of(given[0]));
  } else if (kind == kGetElementPtr) {
    std::ranges::transform(given, given.begin(), base_of);
    base = BuildGEP2(
        code_, GetGEPSourceElementType(instruction), given[0], &given[1],
        given.size() - 1, "");
  } else if ((kind == kZExt || kind == kSExt) && is_given(given[0])) {
    // `threadIdx.x` cannot wrap, though its base may be negative.
    base = code_.cast(kSExt, base_of(given[0]), TypeOf(instruction));
  } else if (kind == kZExt || kind == kSExt) {
    const std::int64_t stride = plan_.shapes[given[0]].stride;
    Value first = at_first(given[0]);
    limit(room_before_wrap(first, stride, kind == kSExt), stride);
    base = base_for(instruction, code_.cast(kind, first, TypeOf(instruction)));
  } else if (is_division(kind) || period_of(instruction)) {
    Value first = at_first(given[0]);
    limit(room_in_period(instruction, first), plan_.shapes[given[0]].stride);
    base = base_for(instruction, code_.binary(kind, first, base_of(given[1])));
  } else if (given.size() == 1) {
    base = code_.cast(kind, base_of(given[0]), TypeOf(instruction));
  } else {
    base = code_.binary(kind, base_of(given[0]), base_of(given[1]));
  }
  set(instruction, base);
}

Value Bases::compare(Value comparison) {
  const Values given = operands(comparison);
  const Predicate test = GetICmpPredicate(comparison);
  Value moving = at_first(given[0]);
  Value bound = at_first(given[1]);
  Value result = code_.compare(test, moving, bound);
  const bool is_signed = test >= kSgt;
  std::int64_t stride = plan_.shapes[given[0]].stride;
  if (stride != 0 && plan_.shapes[given[1]].stride != 0) {
    limit(room_before_wrap(moving, stride, is_signed), stride);
    limit(room_before_wrap(bound, stride, is_signed), stride);
    return result;
  }
  // All is turned into an unsigned number that rises towards the bound.
  bool changes_at_bound =
      test == kUlt || test == kUge || test == kSlt || test == kSge;
  if (stride == 0) {
    stride = plan_.shapes[given[1]].stride;
    std::swap(moving, bound);
    changes_at_bound = !changes_at_bound;
  }
  changes_at_bound = changes_at_bound == (stride > 0);
  for (Value* side : {&moving, &bound}) {
    *side = room_before_wrap(*side, -stride, is_signed);
  }
  Value distance = code_.binary(kSub, bound, moving);
  Value before = code_.binary(kSub, distance, 1);
  Value room = nullptr;
  if (test == kEq || test == kNe) {
    room = code_.select(code_.compare(kEq, bound, moving), distance, before);
  } else {
    room = code_.select(
        code_.compare(changes_at_bound ? kUlt : kUle, moving, bound),
        changes_at_bound ? before : distance, code_.binary(kXor, moving, -1));
  }
  limit(room, stride);
  return result;
}

Value Bases::decide(Value condition) {
  if (!plan_.shapes[condition].varies()) {
    return (*this)[condition];
  }
  return opcode(condition) == kICmp
             ? compare(condition)
             : code_.copy(condition, [this](Value it) { return decide(it); });
}

}  // namespace uncuda::lowering
