#include "kernels/lowering/lanes.h"

#include <uncuda/checks/sites.h>

#include <algorithm>

#include "kernels/lowering/hints.h"
#include "kernels/lowering/reach.h"

namespace uncuda::lowering {
namespace {

bool is_slow_division(Value instruction) {
  return is_division(opcode(instruction)) && !is_speculatable(instruction) &&
         bits_of(TypeOf(instruction)) == 32;
}

// Processors have no vector instruction to divide integers. Doubles give the
// exact quotient of any two of 32 bits.
Value divide_as_doubles(Builder& code, Opcode kind, Value left, Value right) {
  const bool is_signed = kind == kSDiv || kind == kSRem;
  const auto real = [&](Value whole) {
    return code.cast(
        is_signed ? kSIToFP : kUIToFP, whole, DoubleTypeInContext(context()));
  };
  Value quotient = code.cast(
      is_signed ? kFPToSI : kFPToUI,
      code.binary(kFDiv, real(left), real(right)), TypeOf(left));
  return kind == kSDiv || kind == kUDiv
             ? quotient
             : code.binary(kSub, left, code.binary(kMul, quotient, right));
}

class LaneLoop {
 public:
  LaneLoop(
      Builder& code, const Plan& plan, const Slots& slots,
      const Stretch& stretch, const Bases& bases, const Gang& gang)
      : code_(code),
        plan_(plan),
        slots_(slots),
        stretch_(stretch),
        bases_(bases),
        gang_(gang),
        exits_(plan.exits(stretch)) {}

  void write() {
    for (const Piece* piece : stretch_.pieces) {
      if (!piece->code.empty() && plan_.is_gangs_watch(piece->code[0])) {
        own_[piece->code[0]] = write_watch(piece->code[0]);
      }
    }
    Block before = code_.block();
    Block top = code_.new_block("lane");
    code_.jump(top);
    top_.go_to(top);
    rank_ = top_.phi(integer(64));
    for (const Piece* piece : stretch_.pieces) {
      blocks_[piece] = code_.new_block("");
    }
    tail_ = code_.new_block("next_lane");
    for (const Piece* piece : stretch_.pieces) {
      write_piece(*piece);
    }
    for (const auto& [phi, piece] : phis_) {
      fill(own_[phi], phi, piece->predecessors);
    }
    code_.go_to(tail_);
    store_results();
    top_.jump(blocks_[&stretch_.head()]);

    Value next = BuildNSWAdd(code_, rank_, i64(1), "");
    end_short_loop(code_, before, rank_, gang_.begin, next, gang_.end);
  }

 private:
  // Whether a phi's slot already has the value that it is to get.
  bool is_in_place(Value phi) const {
    return std::ranges::all_of(exits_, [&](const Piece* exit) {
      Value value = incoming(phi, exit);
      return IsUndef(value) != 0 ||
             (slots_[value] == slots_[phi] &&
              std::ranges::count(stretch_.live_in, value) != 0);
    });
  }

  Values copied_phis() const {
    Values phis = plan_.phis_after(stretch_);
    std::erase_if(phis, [this](Value phi) {
      return !plan_.shapes[phi].varies() || is_in_place(phi);
    });
    return phis;
  }

  Value place_of(Builder& code, Value value, Value rank) const {
    return code.element(
        stored_type(value), code.offset(gang_.slots, slots_[value]), rank);
  }

  // As `checks::Watcher::Gang`, for the function whose name ends in `_gang`.
  Value write_watch(Value call) {
    Values given = operands(call);
    given.pop_back();
    const Shape addresses = plan_.shapes[given[kWatchedAddress]];
    for (Value& value : given) {
      value = plan_.shapes[value].varies()
                  ? place_of(code_, value, gang_.begin)
                  : bases_.at(code_, value, gang_.begin);
    }
    given.push_back(code_.binary(kSub, gang_.end, gang_.begin));
    given.push_back(
        i64(addresses.varies() ? checks::kScattered : addresses.stride));
    return code_.call(
        std::string(callee_name(call)) + "_gang", TypeOf(call), given);
  }

  // What comes from outside the loop's body is read at its top.
  Value of_thread(Value value) {
    Value& known = own_[value];
    if (known == nullptr && !plan_.shapes[value].varies()) {
      known = bases_.at(top_, value, rank_);
    } else if (known == nullptr) {
      known = mark_independent(
          top_.load(stored_type(value), place_of(top_, value, rank_)));
      if (TypeOf(known) != TypeOf(value)) {
        known = top_.resize(known, TypeOf(value));
      }
    }
    return known;
  }

  Block block_for(const Piece* next) {
    return plan_.leaves(stretch_, next) ? tail_ : blocks_[next];
  }

  void write_piece(const Piece& piece) {
    code_.go_to(blocks_[&piece]);
    for (Value instruction : piece.code) {
      if (!plan_.is_in_lanes(instruction, piece)) {
        continue;
      }
      computed_.insert(instruction);
      if (plan_.is_gangs_watch(instruction)) {
        continue;
      }
      if (opcode(instruction) == kPhi) {
        own_[instruction] = code_.phi(TypeOf(instruction));
        phis_.emplace_back(instruction, &piece);
        continue;
      }
      const auto own = [this](Value it) { return of_thread(it); };
      if (is_slow_division(instruction) &&
          piece.depth == stretch_.head().depth) {
        own_[instruction] = divide_as_doubles(
            code_, opcode(instruction), own(GetOperand(instruction, 0)),
            own(GetOperand(instruction, 1)));
        continue;
      }
      Value made = code_.copy(instruction, own);
      own_[instruction] = address_in(made) ? mark_independent(made) : made;
      if (callee_name(made).starts_with("llvm.mem")) {
        mark_independent(made);
      }
    }
    if (piece.kind == Piece::kDecision) {
      code_.branch(
          of_thread(piece.subject), block_for(piece.successors[0]),
          block_for(piece.successors[1]));
    } else if (piece.kind == Piece::kTrap) {
      BuildUnreachable(code_);
    } else {
      code_.jump(block_for(piece.successors[0]));
    }
  }

  void fill(Value made, Value phi, const std::vector<Piece*>& predecessors) {
    for (const Piece* before : predecessors) {
      add_incoming(made, of_thread(incoming(phi, before)), blocks_[before]);
    }
  }

  void store_results() {
    std::vector<std::pair<Value, Value>> results;
    for (Value phi : copied_phis()) {
      results.emplace_back(phi, code_.phi(TypeOf(phi)));
      fill(results.back().second, phi, exits_);
    }
    for (Value value : stretch_.live_out) {
      if (computed_.contains(value)) {
        results.emplace_back(value, own_[value]);
      }
    }
    for (auto [value, result] : results) {
      if (stored_type(value) != TypeOf(value)) {
        result = code_.resize(code_.freeze(result), stored_type(value));
      }
      mark_independent(code_.store(result, place_of(code_, value, rank_)));
    }
  }

  Builder& code_;
  const Plan& plan_;
  const Slots& slots_;
  const Stretch& stretch_;
  const Bases& bases_;
  const Gang& gang_;
  const std::vector<Piece*> exits_;
  Builder top_;
  Block tail_ = nullptr;
  Value rank_ = nullptr;
  Translation own_;
  std::set<Value> computed_;
  std::map<const Piece*, Block> blocks_;
  std::vector<std::pair<Value, const Piece*>> phis_;
};

}  // namespace

void write_lanes(
    Builder& code, const Plan& plan, const Slots& slots, const Stretch& stretch,
    const Bases& bases, const Gang& gang) {
  if (plan.has_lanes(stretch)) {
    LaneLoop(code, plan, slots, stretch, bases, gang).write();
  }
}

}  // namespace uncuda::lowering
