// A function's control flow, in pieces small enough to regroup.
#pragma once

#include <uncuda/kernels/waits.h>

#include <deque>
#include <map>

#include "kernels/lowering/ir.h"

namespace uncuda::lowering {

// Every block starts with a piece of code, every edge between blocks is an
// empty one, one follows each wait, and one starts at each call of the checks.
struct Piece {
  enum Kind { kCode, kDecision, kWait, kEnd, kTrap };

  Kind kind;
  // The block that it is part of, or that its edge leaves.
  Block origin;
  // A decision's condition, or a wait's call.
  Value subject = nullptr;
  // Nothing that may fault comes after an effect.
  Values code = {};
  // A decision goes to the first if its condition holds.
  std::vector<Piece*> successors = {};
  std::vector<Piece*> predecessors = {};
  std::size_t order = 0;
  unsigned depth = 0;
  Piece* dominator = nullptr;
  // Paths that cannot end, or end in a trap, do not count.
  Piece* post_dominator = nullptr;
  // Whether each thread goes through it alone, within a loop over a gang.
  bool is_inner = false;

  bool has_effect() const;
};

struct Loop {
  Piece* header;
  // In order.
  std::vector<Piece*> pieces;
};

class Flow {
 public:
  explicit Flow(Value function);
  Flow(const Flow&) = delete;

  // In program order: each before its successors, but for the way back in a
  // loop, and a whole loop before what follows it.
  std::vector<Piece*> pieces;
  // Each before those inside it.
  std::vector<Loop> loops;

 private:
  Piece* add(Piece::Kind kind, Block origin, Piece* after = nullptr);
  void cut(Value function);
  void find_loops();
  void put_in_order();

  std::deque<Piece> store_;
};

// Of the whole block.
bool is_barrier(const Piece* piece);

// The value that a phi has when it is reached from this piece.
Value incoming(Value phi, const Piece* from);

// Of a call of `uncuda_wait`, if it is a constant.
std::optional<kernels::Wait> kind_of_wait(Value call);

}  // namespace uncuda::lowering
