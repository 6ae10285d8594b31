#include "kernels/lowering/shapes.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "kernels/lowering/flatten.h"
#include "kernels/lowering/reach.h"

namespace uncuda::lowering {
namespace {

constexpr Shape kVaries{Shape::kVarying};
constexpr Shape kCommon{Shape::kLinear};
// A split costs more than it saves, if it leaves fewer threads than a vector.
constexpr std::int64_t kShortestRun = 8;
// Products of two such cannot overflow.
constexpr std::int64_t kLongestStride = 1 << 24;

bool is_modest(std::int64_t value) {
  return value >= -kLongestStride && value <= kLongestStride;
}

bool fits_in_frame(Type type) {
  const TypeKind kind = GetTypeKind(type);
  return kind == kFloatType || kind == kDoubleType || kind == kPointerType ||
         bits_of(type) - 1 < 64;
}

// A narrow integer must not wrap around every few threads.
Shape linear(std::int64_t stride, Type type) {
  const unsigned bits = bits_of(type);
  const bool wraps = bits - 1 < 32 && std::abs(stride) * kShortestRun * 4 >=
                                          std::int64_t{1} << bits;
  return is_modest(stride) && !wraps ? Shape{Shape::kLinear, stride} : kVaries;
}

}  // namespace

std::optional<Period> period_of(Value instruction) {
  const Opcode kind = opcode(instruction);
  const auto given = kind >= kUDiv && kind <= kAnd
                         ? constant_of(GetOperand(instruction, 1))
                         : std::nullopt;
  if (!given) {
    return {};
  }
  const auto bits = static_cast<std::uint64_t>(*given);
  Period period{0, kind == kURem || kind == kSRem};
  if (kind == kUDiv || kind == kSDiv || period.follows) {
    period.length = *given;
  } else if (kind == kLShr || kind == kAShr) {
    period.length = bits < 62 ? std::int64_t{1} << bits : 0;
  } else if (kind == kAnd && *given > 0 && std::has_single_bit(bits + 1)) {
    period = {static_cast<std::int64_t>(bits + 1), true};
  } else if (kind == kAnd) {
    period.length = static_cast<std::int64_t>(bits & -bits);
  }
  return period.length > 0 ? std::optional(period) : std::nullopt;
}

Shapes::Shapes(Value function, std::int64_t local_bytes)
    : arguments_(GetParam(function, 0)),
      layout_(GetModuleDataLayout(GetGlobalParent(function))),
      local_bytes_(local_bytes),
      has_waits_(std::ranges::any_of(instructions(function), is_wait)) {}

Shape Shapes::operator[](Value value) const {
  const auto found = shapes_.find(value);
  return found == shapes_.end() ? Shape{} : found->second;
}

// From the hope that each phi keeps its first shape, until none changes.
void Shapes::find(const Flow& flow) {
  shapes_.clear();
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (const Piece* piece : flow.pieces) {
      if (piece->kind == Piece::kWait) {
        shapes_[piece->subject] = kVaries;
      }
      for (Value instruction : piece->code) {
        const Shape shape = of_instruction(instruction, *piece);
        const auto [place, is_new] = shapes_.try_emplace(instruction, shape);
        has_changed |= std::exchange(place->second, shape) != shape || is_new;
      }
    }
  }
}

Shape Shapes::of_instruction(Value instruction, const Piece& piece) const {
  if (const auto index = index_read_by(instruction)) {
    return *index == 0  ? Shape{Shape::kLinear, 1}
           : *index < 3 ? kCommon
                        : Shape{};
  }
  if (opcode(instruction) == kAlloca) {
    return linear(local_bytes_, pointer());
  }
  if (has_effect(instruction) || kept_varying_.contains(instruction) ||
      !fits_in_frame(TypeOf(instruction))) {
    return kVaries;
  }
  if (opcode(instruction) == kPhi) {
    return of_phi(instruction, piece);
  }
  bool is_common = true;
  for (Value operand : operands(instruction)) {
    if ((*this)[operand].varies()) {
      return kVaries;
    }
    is_common &= (*this)[operand].is_common();
  }
  if (is_common) {
    return of_common(instruction, piece);
  }
  if (is_division(opcode(instruction)) && !is_speculatable(instruction)) {
    return of_division(instruction, piece);
  }
  const auto stride = stride_of(instruction);
  return stride ? linear(*stride, TypeOf(instruction)) : kVaries;
}

Shape Shapes::of_phi(Value phi, const Piece& piece) const {
  std::optional<Shape> joined;
  if (shapes_.contains(phi)) {
    joined = (*this)[phi];
  }
  Value from_inner = nullptr;
  for (const Piece* before : piece.predecessors) {
    Value value = incoming(phi, before);
    // There each thread takes its own way.
    if (before->is_inner &&
        (piece.is_inner || (from_inner != nullptr && from_inner != value))) {
      return kVaries;
    }
    from_inner = before->is_inner ? value : from_inner;
    if (IsUndef(value) != 0 ||
        (opcode(value) != kNoOpcode && IsAConstantExpr(value) == nullptr &&
         !shapes_.contains(value))) {
      continue;
    }
    const Shape shape{Shape::kLinear, (*this)[value].stride};
    if ((*this)[value].varies() || joined.value_or(shape) != shape) {
      return kVaries;
    }
    joined = shape;
  }
  return piece.is_inner ? kVaries : joined.value_or(kCommon);
}

// For one whose operands are the same for the whole gang.
Shape Shapes::of_common(Value instruction, const Piece& piece) const {
  const bool is_fixed = std::ranges::all_of(
      operands(instruction),
      [this](Value operand) { return (*this)[operand].kind == Shape::kFixed; });
  if (is_speculatable(instruction)) {
    return is_fixed ? Shape{} : kCommon;
  }
  if (Value address = address_in(instruction)) {
    if (origin_of(address) == arguments_ && offset_of(address, layout_)) {
      return {};
    }
    // A float steers nothing, and its load is as cheap in the loop.
    if (bits_of(TypeOf(instruction)) == 0 && !is_pointer(instruction)) {
      return kVaries;
    }
  }
  return piece.is_inner ? kVaries : kCommon;
}

// By a divisor that is not a constant. It is most often a tensor's size, which
// takes a flat index apart. Where threads wait, a small one would cost too
// much.
Shape Shapes::of_division(Value division, const Piece& piece) const {
  if (piece.is_inner || has_waits_ ||
      (*this)[GetOperand(division, 0)].stride != 1 ||
      (*this)[GetOperand(division, 1)].kind != Shape::kFixed) {
    return kVaries;
  }
  const Opcode kind = opcode(division);
  return {Shape::kLinear, kind == kURem || kind == kSRem ? 1 : 0};
}

// For one that has a linear operand, and none that varies.
std::optional<std::int64_t> Shapes::stride_of(Value instruction) const {
  const Values given = operands(instruction);
  const auto stride = [&](std::size_t at) { return (*this)[given[at]].stride; };
  const auto times = [&](std::size_t at, std::optional<std::int64_t> factor) {
    return factor && is_modest(*factor) ? std::optional(stride(at) * *factor)
                                        : std::nullopt;
  };
  if (const auto period = period_of(instruction)) {
    if (stride(0) < 0 || stride(0) * kShortestRun > period->length) {
      return {};
    }
    return period->follows ? stride(0) : 0;
  }
  switch (opcode(instruction)) {
    case kAdd:
      return stride(0) + stride(1);
    case kSub:
      return stride(0) - stride(1);
    case kMul:
      return stride(0) != 0 ? times(0, constant_of(given[1]))
                            : times(1, constant_of(given[0]));
    case kShl: {
      const std::uint64_t count = constant_of(given[1]).value_or(-1);
      return count < 32 ? times(0, std::int64_t{1} << count) : std::nullopt;
    }
    case kTrunc:
    case kZExt:
    case kSExt:
    case kFreeze:
    case kAddrSpaceCast:
      return stride(0);
    case kPtrToInt:
      return bits_of(TypeOf(instruction)) == 64 ? times(0, 1) : std::nullopt;
    case kIntToPtr:
      return bits_of(TypeOf(given[0])) == 64 ? times(0, 1) : std::nullopt;
    case kSelect:
      return stride(1) == stride(2) ? times(1, 1) : std::nullopt;
    case kGetElementPtr: {
      std::int64_t fields = 0;
      std::int64_t sum = stride(0);
      const auto scales = scales_of(instruction, layout_, fields);
      for (std::size_t at = 1; at < given.size(); ++at) {
        const auto term = times(at, stride(at) == 0 ? 0 : scales[at]);
        if (!term || (*term != 0 && bits_of(TypeOf(given[at])) != 64)) {
          return {};
        }
        sum += *term;
      }
      return sum;
    }
    default:
      return {};
  }
}

bool Shapes::is_steady(Value condition, Values* leaves) const {
  constexpr int kDeepest = 6;
  return is_steady(condition, leaves, kDeepest);
}

bool Shapes::is_steady(Value condition, Values* leaves, int depth) const {
  const auto accept = [leaves](const Values& found) {
    if (leaves != nullptr) {
      leaves->insert(leaves->end(), found.begin(), found.end());
    }
    return true;
  };
  if (!(*this)[condition].varies()) {
    return accept({condition});
  }
  const Values given = operands(condition);
  switch (opcode(condition)) {
    case kICmp: {
      const Shape left = (*this)[given[0]];
      const Shape right = (*this)[given[1]];
      return !left.varies() && !right.varies() &&
             (left.stride == 0 || right.stride == 0 || left == right) &&
             accept(given);
    }
    case kAnd:
    case kOr:
    case kXor:
    case kSelect:
    case kFreeze:
      return depth > 0 && std::ranges::all_of(given, [&](Value operand) {
               return is_steady(operand, leaves, depth - 1);
             });
    default:
      return false;
  }
}

}  // namespace uncuda::lowering
