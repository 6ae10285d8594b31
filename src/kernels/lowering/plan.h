// A kernel as the stretches that a gang runs, and what lives between them.
#pragma once

#include <array>

#include "kernels/lowering/shapes.h"

namespace uncuda::lowering {

// A decision, a wait, the end or a trap alone; or else code with one successor,
// of which the common part is computed once and the rest in a loop.
struct Stretch {
  std::vector<Piece*> pieces;
  std::vector<Stretch*> successors = {};
  // Values that are not fixed, in program order. The phis at a stretch's start
  // are set by those before it.
  Values live_in = {};
  Values live_out = {};
  // Those of `live_in` that it uses itself.
  Values read = {};

  const Piece& head() const {
    return *pieces[0];
  }
};

class Plan {
 public:
  // The function must be an entry of flatten.h. It is changed a little.
  explicit Plan(Value function);

  bool is_needed(Value value) const {
    return needed_.contains(value);
  }
  const Stretch& stretch_of(const Piece* piece) const {
    return *stretch_of_.at(piece);
  }
  // Whether it is a call of the checks that is made once for a gang, before the
  // stretch's loop. Its operands that vary are in slots by then.
  bool is_gangs_watch(Value instruction) const {
    return gangs_watches_.contains(instruction);
  }
  // Whether the loop over a gang's threads computes it.
  bool is_in_lanes(Value instruction, const Piece& piece) const;
  // Whether a stretch has any such, or sets a phi that varies.
  bool has_lanes(const Stretch& stretch) const;
  // Whether a way to this piece leaves the stretch.
  bool leaves(const Stretch& stretch, const Piece* to) const;
  // The pieces of code from which the stretch is left.
  std::vector<Piece*> exits(const Stretch& stretch) const;
  // The phis that a stretch of code sets for the next.
  Values phis_after(const Stretch& stretch) const;
  // A wait's mask, value, operand and width. Each varies or is a constant.
  std::array<Value, 4> offers(Value wait) const;
  // Those of these values that are kept in a frame.
  Values in_frame(const Values& live) const;

  Value function;
  // Where each `alloca` is among a thread's local bytes.
  std::map<Value, std::size_t> local_offsets;
  std::size_t local_bytes;
  Flow flow;
  Shapes shapes;
  std::deque<Stretch> stretches;

 private:
  Value watch_for_gang(const Piece& piece) const;
  void group();
  void find_needed();
  Values uses_of(const Piece& piece) const;
  void find_live();

  std::map<const Piece*, Stretch*> stretch_of_;
  std::set<Value> needed_;
  std::set<Value> gangs_watches_;
};

// Whether it is `threadIdx.x`, `.y` or `.z`, which come in the first frame.
bool is_given(Value instruction);

}  // namespace uncuda::lowering
