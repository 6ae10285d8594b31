#include "kernels/lowering/lockstep.h"

#include <algorithm>
#include <set>

#include "kernels/lowering/builder.h"
#include "kernels/lowering/flow.h"
#include "kernels/lowering/reach.h"
#include "kernels/lowering/retarget.h"
#include "kernels/lowering/spinning.h"

namespace uncuda::lowering {
namespace {

using kernels::Wait;

void add_wait(Value before, Wait kind) {
  Builder(before).call(
      "uncuda_wait", integer(32),
      {i32(static_cast<int>(kind)), i32(0), i32(0), i32(0), i32(0)});
}

bool is_volatile(Value instruction) {
  Value address = address_in(instruction);
  return address != nullptr && GetVolatile(instruction) != 0 &&
         opcode(origin_of(address)) != kAlloca;
}

void surround_volatile(Value function) {
  const bool has_any = std::ranges::any_of(instructions(function), is_volatile);
  for (Block block : blocks(function)) {
    bool is_in_step = false;
    bool has_read = false;
    for (Value instruction : instructions(block)) {
      const Opcode kind = opcode(instruction);
      if (kind == kStore &&
          (is_volatile(instruction) ||
           (has_read && is_shared(origin_of(address_in(instruction)))))) {
        add_wait(instruction, Wait::kConverge);
        add_wait(GetNextInstruction(instruction), Wait::kConverge);
        is_in_step = true;
        has_read = false;
      } else if (is_volatile(instruction)) {
        if (!is_in_step) {
          add_wait(instruction, Wait::kConverge);
        }
        is_in_step = has_read = true;
      } else if (has_effect(instruction)) {
        if (has_any && kind == kAtomicRMW &&
            is_shared(origin_of(GetOperand(instruction, 0)))) {
          add_wait(instruction, Wait::kConverge);
        }
        is_in_step = false;
      }
    }
  }
}

// Lanes that skip part of a turn must not start the next before the others.
void end_turns_together(Value function) {
  const Flow flow(function);
  for (const Loop& loop : flow.loops) {
    const bool converges = std::ranges::any_of(loop.pieces, [](Piece* it) {
      return it->kind == Piece::kWait &&
             kind_of_wait(it->subject) == Wait::kConverge;
    });
    const bool yields = spins(loop);
    for (Piece* back : loop.header->predecessors) {
      if ((converges || yields) && back->order > loop.header->order) {
        add_wait(
            GetBasicBlockTerminator(back->origin),
            yields ? Wait::kSpin : Wait::kConverge);
      }
    }
  }
}

// Whether an instruction is wanted, on a way from this piece that passes no
// stop.
template <typename Stop, typename Wanted>
bool is_met(Piece* from, const Stop& is_stop, const Wanted& is_wanted) {
  std::set<Piece*> seen{from};
  std::vector<Piece*> waiting{from};
  while (!waiting.empty()) {
    Piece* piece = waiting.back();
    waiting.pop_back();
    if (std::ranges::any_of(piece->code, is_wanted)) {
      return true;
    }
    for (Piece* next : piece->successors) {
      if (!is_stop(next) && seen.insert(next).second) {
        waiting.push_back(next);
      }
    }
  }
  return false;
}

bool is_written_before_barrier(Value array, Piece* from) {
  return is_met(from, is_barrier, [array](Value it) {
    return opcode(it) == kStore && origin_of(address_in(it)) == array;
  });
}

// The last load from a fixed place in shared memory that all threads make after
// this barrier, and that one of them may overwrite.
Value exposed_read(const Piece* barrier, Layout layout) {
  Value found = nullptr;
  for (Piece* piece = barrier->post_dominator; piece != nullptr;
       piece = piece->has_effect() ? nullptr : piece->post_dominator) {
    for (Value instruction : piece->code) {
      Value address = address_in(instruction);
      if (opcode(instruction) == kLoad && is_shared(origin_of(address)) &&
          offset_of(address, layout) &&
          is_written_before_barrier(origin_of(address), piece)) {
        found = instruction;
      }
    }
  }
  return found;
}

// The first warp function that all threads reach after this barrier, if they
// read on the way what a warp may overwrite once it is past.
Value exposed_exchange(const Piece* barrier) {
  Piece* exchange = barrier->post_dominator;
  while (exchange != nullptr && exchange->kind != Piece::kWait) {
    exchange = exchange->post_dominator;
  }
  if (exchange == nullptr || is_barrier(exchange) ||
      kind_of_wait(exchange->subject) >= Wait::kConverge) {
    return nullptr;
  }
  const auto is_exposed = [exchange](Value instruction) {
    Value array = opcode(instruction) == kLoad
                      ? origin_of(address_in(instruction))
                      : nullptr;
    return array != nullptr && is_shared(array) &&
           is_written_before_barrier(array, exchange);
  };
  return is_met(
             barrier->successors[0],
             [](const Piece* it) { return it->kind == Piece::kWait; },
             is_exposed)
             ? exchange->subject
             : nullptr;
}

void finish_reads(Value function) {
  const Flow flow(function);
  Layout layout = GetModuleDataLayout(GetGlobalParent(function));
  std::set<Value> places;
  for (const Piece* piece : flow.pieces) {
    if (is_barrier(piece)) {
      Value read = exposed_read(piece, layout);
      places.insert(
          {read == nullptr ? nullptr : GetNextInstruction(read),
           exposed_exchange(piece)});
    }
  }
  places.erase(nullptr);
  for (Value place : places) {
    add_wait(place, Wait::kYield);
  }
}

// The first instruction that all threads reach once they have left the loop
// around this piece, or null.
Value after_loop(const Piece* inside) {
  for (const Piece* piece = inside; piece != nullptr;
       piece = piece->post_dominator) {
    if (piece->depth >= inside->depth) {
      continue;
    }
    for (Value instruction : piece->code) {
      if (opcode(instruction) != kPhi) {
        return instruction;
      }
    }
    if (piece->subject != nullptr) {
      return piece->kind == Piece::kWait
                 ? piece->subject
                 : GetBasicBlockTerminator(piece->origin);
    }
  }
  return nullptr;
}

// Lanes add to a place in shared memory, and one of them takes the sum with no
// wait in between.
void surround_atomics_read_back(Value function) {
  const Flow flow(function);
  std::set<Value> places;
  for (Piece* piece : flow.pieces) {
    for (Value atomic : piece->code) {
      const Opcode kind = opcode(atomic);
      if (kind != kAtomicRMW && kind != kAtomicCmpXchg) {
        continue;
      }
      Value address = GetOperand(atomic, 0);
      const auto reads_back = [address](Value it) {
        return opcode(it) == kLoad && !has_effect(it) &&
               address_in(it) == address;
      };
      const auto waits = [](Piece* it) { return it->kind == Piece::kWait; };
      if (is_shared(origin_of(address)) && is_met(piece, waits, reads_back)) {
        // Floats are added by a loop that tries until it succeeds.
        places.insert(
            {atomic, GetNextInstruction(atomic),
             kind == kAtomicCmpXchg ? after_loop(piece) : nullptr});
      }
    }
  }
  places.erase(nullptr);
  for (Value place : places) {
    add_wait(place, Wait::kConverge);
  }
}

bool reads_shared(Value instruction) {
  Value from = opcode(instruction) == kLoad ? address_in(instruction) : nullptr;
  if (callee_name(instruction).starts_with("llvm.memcpy")) {
    from = GetOperand(instruction, 1);
  }
  return from != nullptr && is_shared(origin_of(from));
}

// On a way to this piece from one at which the search ends.
template <typename End>
bool follows_read(Piece* piece, const End& is_end) {
  std::set<Piece*> seen;
  std::vector<Piece*> waiting = piece->predecessors;
  while (!waiting.empty()) {
    Piece* earlier = waiting.back();
    waiting.pop_back();
    if (!seen.insert(earlier).second) {
      continue;
    }
    if (std::ranges::any_of(earlier->code, reads_shared)) {
      return true;
    }
    if (!is_end(earlier)) {
      waiting.insert(
          waiting.end(), earlier->predecessors.begin(),
          earlier->predecessors.end());
    }
  }
  return false;
}

// The first decision or wait that comes before this one and after the reads.
// More threads meet there, and one wait serves several copies.
Piece* earliest_after_reads(Piece* wait) {
  Piece* found = wait;
  for (Piece* piece = wait;
       piece->dominator != nullptr && piece->dominator != piece &&
       !follows_read(piece, [&](Piece* it) { return it == piece->dominator; });
       piece = piece->dominator) {
    if (piece->dominator->subject != nullptr) {
      found = piece->dominator;
    }
  }
  return found;
}

void thin_out_yields(Value function) {
  const Flow flow(function);
  std::set<Piece*> places;
  const auto has_waited = [&](Piece* it) {
    return is_barrier(it) || places.contains(it);
  };
  Values given;
  for (Piece* piece : flow.pieces) {
    if (piece->kind == Piece::kWait &&
        kind_of_wait(piece->subject) == Wait::kYield) {
      given.push_back(piece->subject);
      if (follows_read(piece, has_waited)) {
        places.insert(earliest_after_reads(piece));
      }
    }
  }
  for (const Piece* place : places) {
    add_wait(
        place->kind == Piece::kWait ? place->subject
                                    : GetBasicBlockTerminator(place->origin),
        Wait::kYield);
  }
  for (Value wait : given) {
    InstructionEraseFromParent(wait);
  }
}

}  // namespace

void keep_in_step(Value function) {
  thin_out_yields(function);
  surround_atomics_read_back(function);
  surround_volatile(function);
  end_turns_together(function);
  finish_reads(function);
  const Flow flow(function);
  for (const Piece* piece : flow.pieces) {
    if (piece->kind == Piece::kWait &&
        kind_of_wait(piece->subject) >= Wait::kConverge) {
      SetOperand(piece->subject, 1, i32(static_cast<int>(piece->order)));
    }
  }
}

}  // namespace uncuda::lowering
