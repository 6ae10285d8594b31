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
  const std::vector<Type> parameters(5, integer(32));
  Builder(before).call(
      declare(
          module_of(before), "uncuda_wait", signature(integer(32), parameters)),
      {i32(static_cast<int>(kind)), i32(0), i32(0), i32(0), i32(0)});
}

bool is_volatile(Value instruction) {
  Value address = address_in(instruction);
  return address != nullptr && GetVolatile(instruction) != 0 &&
         opcode(origin_of(address)) != kAlloca;
}

void surround_volatile(Value function) {
  const Flow flow(function);
  for (Block block : blocks(function)) {
    bool is_in_step = false;
    for (Value instruction : instructions(block)) {
      if (!is_volatile(instruction)) {
        is_in_step &= !has_effect(instruction);
      } else if (opcode(instruction) == kStore) {
        add_wait(instruction, Wait::kConverge);
        add_wait(GetNextInstruction(instruction), Wait::kConverge);
        is_in_step = true;
      } else if (!std::exchange(is_in_step, true)) {
        add_wait(instruction, Wait::kConverge);
      }
    }
  }
  // Lanes that skip part of a turn must not start the next before the others.
  for (const Loop& loop : flow.loops) {
    const bool has_volatile = std::ranges::any_of(loop.pieces, [](Piece* it) {
      return std::ranges::any_of(it->code, is_volatile);
    });
    const bool spins = spins_on_flag(loop);
    for (Piece* back : loop.header->predecessors) {
      if ((has_volatile || spins) && back->order > loop.header->order) {
        add_wait(
            GetBasicBlockTerminator(back->origin),
            spins ? Wait::kSpin : Wait::kConverge);
      }
    }
  }
}

bool is_barrier(const Piece* piece) {
  return piece->kind == Piece::kWait &&
         kind_of_wait(piece->subject).value_or(Wait::kYield) <= Wait::kCount;
}

bool is_written_before_barrier(Value array, Piece* from) {
  std::set<Piece*> seen{from};
  std::vector<Piece*> waiting{from};
  while (!waiting.empty()) {
    Piece* piece = waiting.back();
    waiting.pop_back();
    for (Value instruction : piece->code) {
      if (opcode(instruction) == kStore &&
          origin_of(address_in(instruction)) == array) {
        return true;
      }
    }
    for (Piece* next : piece->successors) {
      if (!is_barrier(next) && seen.insert(next).second) {
        waiting.push_back(next);
      }
    }
  }
  return false;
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

void finish_reads(Value function) {
  const Flow flow(function);
  std::set<Value> reads;
  for (const Piece* piece : flow.pieces) {
    if (is_barrier(piece)) {
      reads.insert(
          exposed_read(piece, GetModuleDataLayout(GetGlobalParent(function))));
    }
  }
  reads.erase(nullptr);
  for (Value read : reads) {
    add_wait(GetNextInstruction(read), Wait::kYield);
  }
}

}  // namespace

void keep_in_step(Value function) {
  if (!spins_on_lock(function)) {
    surround_volatile(function);
    finish_reads(function);
  }
  const Flow flow(function);
  for (const Piece* piece : flow.pieces) {
    if (piece->kind == Piece::kWait &&
        kind_of_wait(piece->subject) >= Wait::kConverge) {
      SetOperand(piece->subject, 1, i32(static_cast<int>(piece->order)));
    }
  }
}

}  // namespace uncuda::lowering
