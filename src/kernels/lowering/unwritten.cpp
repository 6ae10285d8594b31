#include "kernels/lowering/unwritten.h"

#include <array>
#include <map>

#include "checks/unset.h"
#include "kernels/lowering/flow.h"
#include "kernels/lowering/reach.h"

namespace uncuda::lowering {
namespace {

// A value has a mark of each kind, which is 0 or a load's site plus 1. A copy
// still has the pattern, and so may be stored.
enum Kind { kCopied, kComputed };

bool is_shuffle(Value instruction) {
  using kernels::Wait;
  return is_wait(instruction) && kind_of_wait(instruction) >= Wait::kShuffle &&
         kind_of_wait(instruction) <= Wait::kShuffleXor;
}

bool copies(Value user, Value operand) {
  switch (opcode(user)) {
    case kSelect:
      return GetOperand(user, 0) != operand;
    case kPhi:
    case kBitCast:
    case kFreeze:
    case kExtractElement:
    case kInsertElement:
    case kExtractValue:
    case kInsertValue:
      return true;
    default:
      return false;
  }
}

bool passes_marks_on(Value instruction) {
  return is_shuffle(instruction) ||
         (TypeOf(instruction) != nothing() && opcode(instruction) != kLoad &&
          !has_effect(instruction));
}

// Null if its type is not one whose bits can be compared.
Value has_pattern(Builder& code, Value value) {
  const TypeKind kind = GetTypeKind(TypeOf(value));
  if (kind == kStructType || kind == kArrayType ||
      (kind == kVectorType &&
       GetTypeKind(GetElementType(TypeOf(value))) == kPointerType)) {
    return nullptr;
  }
  const unsigned bits =
      SizeOfTypeInBits(GetModuleDataLayout(module_of(value)), TypeOf(value));
  Value number = code.cast(
      kind == kPointerType ? kPtrToInt : kBitCast, value, integer(bits));
  if (bits <= 8) {
    return code.binary(
        kOr, code.compare(kEq, number, checks::kUnsetHalf),
        code.compare(kEq, number, checks::kUnsetHalf >> 8));
  }
  return code.compare(
      kEq, code.resize(number, integer(std::min(bits, 64U))),
      checks::kUnsetWord * 0x100000001LL);
}

class Follower {
 public:
  Follower(Value function, const std::vector<WatchedLoad>& loads) {
    const Flow flow(function);
    for (const Piece* piece : flow.pieces) {
      order_.insert(order_.end(), piece->code.begin(), piece->code.end());
      if (piece->kind == Piece::kWait) {
        order_.push_back(piece->subject);
      } else if (piece->kind == Piece::kDecision) {
        order_.push_back(GetBasicBlockTerminator(piece->origin));
      }
    }
    find_marked(loads);
    Builder top(instructions(function)[0]);
    mattered_ = BuildAlloca(top, integer(32), "");
    top.store(i32(0), mattered_);
    for (const auto& [load, is_suspect, site] : loads) {
      Builder code(GetNextInstruction(load));
      Value is_unset = has_pattern(code, load);
      is_unset = is_unset != nullptr
                     ? code.binary(kAnd, is_suspect, code.freeze(is_unset))
                     : is_suspect;
      marks_[kCopied][load] = code.select(is_unset, i32(site + 1), i32(0));
    }
    for (Value instruction : order_) {
      passes_marks_on(instruction) ? pass_on(instruction) : use(instruction);
    }
    fill_phis();
  }

  Value mattered(Builder& code) const {
    return code.load(integer(32), mattered_);
  }

 private:
  void find_marked(const std::vector<WatchedLoad>& loads) {
    std::vector<std::pair<Kind, Value>> waiting;
    waiting.reserve(loads.size());
    for (const WatchedLoad& it : loads) {
      waiting.emplace_back(kCopied, it.load);
    }
    while (!waiting.empty()) {
      const auto [kind, value] = waiting.back();
      waiting.pop_back();
      if (!marks_[kind].try_emplace(value, i32(0)).second) {
        continue;
      }
      for (Value user : users(value)) {
        if (passes_marks_on(user)) {
          waiting.emplace_back(copies(user, value) ? kind : kComputed, user);
        }
      }
    }
  }

  Value mark(Kind kind, Value value) const {
    const auto found = marks_[kind].find(value);
    return found != marks_[kind].end() ? found->second : i32(0);
  }

  static Value either(Builder& code, Value one, Value other) {
    return constant_of(one) ? other
           : constant_of(other)
               ? one
               : code.call("llvm.umax.i32", integer(32), {one, other});
  }

  Value any_mark(Builder& code, Value value) const {
    return either(code, mark(kCopied, value), mark(kComputed, value));
  }

  // Kernels mask what they must not use, so a written 0 in an `and` hides it.
  Value unless_masked(Builder& code, Value logic, unsigned operand) const {
    Value own = any_mark(code, GetOperand(logic, operand));
    Value other = GetOperand(logic, 1 - operand);
    if (constant_of(own)) {
      return own;
    }
    Value masks = code.binary(
        kAnd,
        code.freeze(code.compare(kEq, other, opcode(logic) == kOr ? -1 : 0)),
        code.compare(kEq, any_mark(code, other), i32(0)));
    return code.select(masks, i32(0), own);
  }

  Value derive(Builder& code, Kind kind, Value instruction) const {
    const Opcode operation = opcode(instruction);
    const Values given = operands(instruction);
    if (operation == kPhi) {
      return code.phi(integer(32));
    }
    if (is_shuffle(instruction)) {
      Value offered = any_mark(code, given[2]);
      Value shuffle = code.copy(instruction, std::identity{});
      SetOperand(shuffle, 2, offered);
      return either(code, shuffle, any_mark(code, given[3]));
    }
    if (operation == kSelect && bits_of(TypeOf(given[0])) == 1) {
      return either(
          code, kind == kComputed ? any_mark(code, given[0]) : i32(0),
          code.select(
              code.freeze(given[0]), mark(kind, given[1]),
              mark(kind, given[2])));
    }
    if ((operation == kAnd || operation == kOr || operation == kMul) &&
        bits_of(TypeOf(instruction)) != 0) {
      return either(
          code, unless_masked(code, instruction, 0),
          unless_masked(code, instruction, 1));
    }
    Value all = i32(0);
    for (Value operand : given) {
      all = either(
          code, all,
          copies(instruction, operand) ? mark(kind, operand)
                                       : any_mark(code, operand));
    }
    return all;
  }

  void pass_on(Value instruction) {
    Builder code(instruction);
    for (const Kind kind : {kCopied, kComputed}) {
      if (marks_[kind].contains(instruction)) {
        marks_[kind][instruction] = derive(code, kind, instruction);
      }
    }
  }

  void use(Value instruction) {
    Builder code(instruction);
    Value all = i32(0);
    if (opcode(instruction) == kStore) {
      Value address = address_in(instruction);
      all = any_mark(code, address);
      if (opcode(origin_of(address)) != kAlloca) {
        all = either(code, all, mark(kComputed, GetOperand(instruction, 0)));
      }
    } else if (!is_watch(instruction)) {
      for (Value operand : operands(instruction)) {
        all = either(code, all, any_mark(code, operand));
      }
    }
    if (!constant_of(all)) {
      code.store(either(code, mattered(code), all), mattered_);
    }
  }

  void fill_phis() const {
    for (const Kind kind : {kCopied, kComputed}) {
      for (Value phi : order_) {
        if (opcode(phi) != kPhi || !marks_[kind].contains(phi)) {
          continue;
        }
        for (int at = 0; at < GetNumOperands(phi); ++at) {
          add_incoming(
              mark(kind, phi), mark(kind, GetIncomingValue(phi, at)),
              GetIncomingBlock(phi, at));
        }
      }
    }
  }

  // Each after its operands, but for phis.
  Values order_;
  std::array<std::map<Value, Value>, 2> marks_;
  Value mattered_;
};

}  // namespace

void follow_unwritten(
    Value function, const std::vector<WatchedLoad>& loads,
    const std::function<void(Builder&, Value)>& tell) {
  if (loads.empty()) {
    return;
  }
  const Follower follower(function, loads);
  for (Value instruction : instructions(function)) {
    if (opcode(instruction) == kRet) {
      Builder code(instruction);
      tell(code, follower.mattered(code));
    }
  }
}

}  // namespace uncuda::lowering
