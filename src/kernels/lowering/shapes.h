// How each value differs between the threads of a gang.
//
// Where control flow or arithmetic would break a shape, the gang splits there,
// so only the flow of data matters.
#pragma once

#include <set>
#include <unordered_map>

#include "kernels/lowering/flow.h"

namespace uncuda::lowering {

struct Shape {
  enum Kind {
    // The same for all threads of the block, from start to end.
    kFixed,
    // A base that the gang shares, plus the thread's rank times the stride.
    kLinear,
    kVarying,
  };

  Kind kind = kFixed;
  std::int64_t stride = 0;

  bool operator==(const Shape&) const = default;
  bool varies() const {
    return kind == kVarying;
  }
  bool is_common() const {
    return !varies() && stride == 0;
  }
};

class Shapes {
 public:
  // `local_bytes` is how far apart the threads' local arrays are.
  Shapes(Value function, std::int64_t local_bytes);

  // Starts afresh, by which pieces are inner now.
  void find(const Flow& flow);

  // Has it kept for each thread, whatever it is made of.
  void keep_varying(Value instruction) {
    kept_varying_.insert(instruction);
  }

  Shape operator[](Value value) const;

  // Whether the threads for which a condition stays the same can be counted
  // without trying each. If so, `leaves` gets the values that it depends on.
  bool is_steady(Value condition, Values* leaves = nullptr) const;

 private:
  Shape of_instruction(Value instruction, const Piece& piece) const;
  Shape of_phi(Value phi, const Piece& piece) const;
  Shape of_common(Value instruction, const Piece& piece) const;
  Shape of_division(Value division, const Piece& piece) const;
  std::optional<std::int64_t> stride_of(Value instruction) const;
  bool is_steady(Value condition, Values* leaves, int depth) const;

  Value arguments_;
  Layout layout_;
  std::int64_t local_bytes_;
  bool has_waits_;
  std::set<Value> kept_varying_;
  std::unordered_map<Value, Shape> shapes_;
};

// A division, remainder, shift or mask by a constant, as the period with which
// its operand makes it step or start again.
struct Period {
  std::int64_t length;
  // Whether the result follows its operand in between, or stays the same.
  bool follows;
};
std::optional<Period> period_of(Value instruction);

}  // namespace uncuda::lowering
