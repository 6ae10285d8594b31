#include "kernels/lowering/plan.h"

#include <algorithm>

#include "kernels/lowering/builder.h"
#include "kernels/lowering/flatten.h"
#include "kernels/lowering/reach.h"
#include "kernels/lowering/regions.h"

namespace uncuda::lowering {
namespace {

std::size_t lay_out_locals(
    Value function, std::map<Value, std::size_t>& offsets) {
  Layout layout = GetModuleDataLayout(GetGlobalParent(function));
  std::size_t bytes = 0;
  std::size_t strictest = 1;
  for (Value instruction : instructions(function)) {
    if (opcode(instruction) == kAlloca) {
      strictest = std::max<std::size_t>(strictest, GetAlignment(instruction));
      offsets[instruction] = bytes = aligned(bytes, GetAlignment(instruction));
      bytes += ABISizeOfType(layout, GetAllocatedType(instruction)) *
               constant_of(GetOperand(instruction, 0)).value_or(0);
    }
  }
  return aligned(bytes, strictest);
}

// Passes each operand of a wait through a `freeze`, which can be given a slot.
Value with_copied_offers(Value function) {
  for (Value wait : instructions(function)) {
    for (unsigned at = 1; is_wait(wait) && at <= 4; ++at) {
      SetOperand(wait, at, Builder(wait).freeze(GetOperand(wait, at)));
    }
  }
  return function;
}

}  // namespace

bool is_given(Value instruction) {
  return index_read_by(instruction).value_or(3) < 3;
}

Plan::Plan(Value function)
    : function(with_copied_offers(function)),
      local_bytes(lay_out_locals(function, local_offsets)),
      flow(function),
      shapes(function, static_cast<std::int64_t>(local_bytes)) {
  for (const Piece* piece : flow.pieces) {
    for (unsigned at = 1; piece->kind == Piece::kWait && at <= 4; ++at) {
      shapes.keep_varying(GetOperand(piece->subject, at));
    }
    if (!piece->code.empty() && is_watch(piece->code[0])) {
      shapes.keep_varying(GetOperand(piece->code[0], kWatchedValue));
    }
  }
  choose_inner_regions(flow, shapes);
  find_needed();
  group();
  find_live();
}

std::array<Value, 4> Plan::offers(Value wait) const {
  std::array<Value, 4> all{};
  for (unsigned at = 0; at < all.size(); ++at) {
    Value copy = GetOperand(wait, at + 1);
    Value own = GetOperand(copy, 0);
    all[at] = shapes[own].varies() || constant_of(own) ? own : copy;
  }
  return all;
}

// Other than those of its code.
Values Plan::uses_of(const Piece& piece) const {
  if (piece.kind == Piece::kWait) {
    const auto all = offers(piece.subject);
    return {all.begin(), all.end()};
  }
  if (piece.kind != Piece::kDecision) {
    return {};
  }
  Values leaves;
  return !piece.is_inner && shapes.is_steady(piece.subject, &leaves)
             ? leaves
             : Values{piece.subject};
}

void Plan::find_needed() {
  Values waiting;
  for (const Piece* piece : flow.pieces) {
    std::ranges::copy(uses_of(*piece), std::back_inserter(waiting));
    std::ranges::copy_if(piece->code, std::back_inserter(waiting), has_effect);
  }
  while (!waiting.empty()) {
    Value value = waiting.back();
    waiting.pop_back();
    if (IsAInstruction(value) != nullptr && needed_.insert(value).second &&
        !is_wait(value)) {
      std::ranges::copy(operands(value), std::back_inserter(waiting));
    }
  }
}

// The call of the checks that a piece starts with, if one can serve a gang.
Value Plan::watch_for_gang(const Piece& piece) const {
  Value call = piece.code.empty() ? nullptr : piece.code[0];
  return call != nullptr && !piece.is_inner && is_watch(call) &&
                 shapes[GetOperand(call, kWatchedOrigin)].is_common() &&
                 shapes[GetOperand(call, kWatchedThread)] ==
                     Shape{Shape::kLinear, 1}
             ? call
             : nullptr;
}

void Plan::group() {
  // Each leads to another loop, and LLVM's time grows with their square.
  int cuts_for_watches = 100;
  // A common load is made before the stretch's loop, so no effect may be
  // earlier in the stretch.
  const auto must_be_first = [this](Value instruction) {
    return is_needed(instruction) &&
           shapes[instruction].kind == Shape::kLinear &&
           opcode(instruction) != kPhi && !is_speculatable(instruction);
  };
  std::set<const Piece*> before_effects;
  for (const Piece* piece : flow.pieces) {
    if (piece->has_effect()) {
      while (piece->is_inner) {
        piece = piece->dominator;
      }
      before_effects.insert(piece);
    }
  }
  std::set<const Stretch*> with_effects;
  std::set<const Stretch*> with_effects_in_lanes;
  std::map<Value, const Stretch*> computed_in;
  for (Piece* piece : flow.pieces) {
    Stretch* stretch = stretch_of_[piece->dominator];
    const auto is_in_it = [&](const Piece* before) {
      return stretch_of_[before] == stretch;
    };
    bool continues = piece->is_inner ||
                     (piece->kind == Piece::kCode && stretch != nullptr &&
                      stretch->head().kind == Piece::kCode &&
                      std::ranges::all_of(piece->predecessors, is_in_it) &&
                      !(with_effects.contains(stretch) &&
                        std::ranges::any_of(piece->code, must_be_first)));
    if (Value call = watch_for_gang(*piece)) {
      const bool needs_cut =
          continues && (with_effects_in_lanes.contains(stretch) ||
                        std::ranges::any_of(operands(call), [&](Value it) {
                          return computed_in[it] == stretch;
                        }));
      if (!needs_cut || --cuts_for_watches >= 0) {
        gangs_watches_.insert(call);
        continues = continues && !needs_cut;
      }
    }
    if (!continues) {
      stretch = &stretches.emplace_back();
    }
    for (Value instruction : piece->code) {
      if (shapes[instruction].varies()) {
        computed_in[instruction] = stretch;
      }
      if (has_effect(instruction) && !is_gangs_watch(instruction)) {
        with_effects_in_lanes.insert(stretch);
      }
    }
    stretch->pieces.push_back(piece);
    stretch_of_[piece] = stretch;
    if (before_effects.contains(piece)) {
      with_effects.insert(stretch);
    }
  }
  for (Stretch& stretch : stretches) {
    if (stretch.head().kind != Piece::kCode) {
      for (const Piece* next : stretch.head().successors) {
        stretch.successors.push_back(stretch_of_[next]);
      }
    } else {
      stretch.successors = {stretch_of_[exits(stretch).at(0)->successors[0]]};
    }
  }
}

bool Plan::is_in_lanes(Value instruction, const Piece& piece) const {
  return is_needed(instruction) && shapes[instruction].varies() &&
         (opcode(instruction) != kPhi || &piece != &stretch_of(&piece).head());
}

bool Plan::has_lanes(const Stretch& stretch) const {
  const Values phis = phis_after(stretch);
  return in_frame(phis).size() != phis.size() ||
         std::ranges::any_of(stretch.pieces, [this](const Piece* piece) {
           return std::ranges::any_of(piece->code, [&](Value instruction) {
             return is_in_lanes(instruction, *piece);
           });
         });
}

bool Plan::leaves(const Stretch& stretch, const Piece* to) const {
  return to == &stretch.head() || stretch_of_.at(to) != &stretch;
}

std::vector<Piece*> Plan::exits(const Stretch& stretch) const {
  std::vector<Piece*> found;
  for (Piece* piece : stretch.pieces) {
    if (piece->kind == Piece::kCode && leaves(stretch, piece->successors[0])) {
      found.push_back(piece);
    }
  }
  return found;
}

Values Plan::phis_after(const Stretch& stretch) const {
  Values phis;
  if (stretch.head().kind == Piece::kCode) {
    for (Value instruction : stretch.successors[0]->head().code) {
      if (opcode(instruction) == kPhi && is_needed(instruction)) {
        phis.push_back(instruction);
      }
    }
  }
  return phis;
}

Values Plan::in_frame(const Values& live) const {
  Values common;
  std::ranges::copy_if(live, std::back_inserter(common), [this](Value value) {
    return !shapes[value].varies();
  });
  return common;
}

// Follows each use back to where its value is set.
void Plan::find_live() {
  std::map<Value, std::vector<Stretch*>> users;
  std::map<Value, std::set<const Stretch*>> setters;
  std::map<const Stretch*, std::vector<Stretch*>> predecessors;
  for (Stretch& stretch : stretches) {
    std::set<Value> own{
        stretch.head().kind == Piece::kWait ? stretch.head().subject : nullptr};
    Values used;
    for (const Piece* piece : stretch.pieces) {
      std::ranges::copy(uses_of(*piece), std::back_inserter(used));
      for (Value instruction : piece->code) {
        const bool is_set_before =
            is_given(instruction) ||
            (opcode(instruction) == kPhi && piece == &stretch.head());
        if (is_needed(instruction) && !is_set_before) {
          own.insert(instruction);
          std::ranges::copy(operands(instruction), std::back_inserter(used));
        }
      }
    }
    for (Value phi : phis_after(stretch)) {
      setters[phi].insert(&stretch);
      for (const Piece* exit : exits(stretch)) {
        used.push_back(incoming(phi, exit));
      }
    }
    for (Value value : own) {
      setters[value].insert(&stretch);
    }
    for (Value value : used) {
      if (!own.contains(value) && shapes[value].kind != Shape::kFixed) {
        users[value].push_back(&stretch);
      }
    }
    for (const Stretch* next : stretch.successors) {
      predecessors[next].push_back(&stretch);
    }
  }
  const auto add = [](Values& live, Value value) {
    return (live.empty() || live.back() != value) && live.emplace_back(value);
  };
  for (Value value : instructions(function)) {
    for (Stretch* user : users[value]) {
      add(user->read, value);
    }
    for (auto& waiting = users[value]; !waiting.empty();) {
      Stretch* stretch = waiting.back();
      waiting.pop_back();
      if (!add(stretch->live_in, value)) {
        continue;
      }
      for (Stretch* before : predecessors[stretch]) {
        if (add(before->live_out, value) && !setters[value].contains(before)) {
          waiting.push_back(before);
        }
      }
    }
  }
}

}  // namespace uncuda::lowering
