// Computes what the threads of a gang have in common, once for all of them.
#pragma once

#include "kernels/lowering/builder.h"
#include "kernels/lowering/plan.h"

namespace uncuda::lowering {

using Translation = std::map<Value, Value>;

// The bases of one stretch's linear values. They are right for the gang's first
// thread, and for `further()` threads after it.
class Bases {
 public:
  // `fixed` has the fixed values, and the bases of the local arrays.
  Bases(Builder& code, const Plan& plan, const Translation& fixed, Value first)
      : code_(code), plan_(plan), fixed_(fixed), first_(first) {}

  // For any value that does not vary.
  Value operator[](Value value) const;
  // What it is for the thread of this rank.
  Value at(Builder& code, Value value, Value rank) const;

  void set(Value value, Value base) {
    bases_[value] = base;
  }
  void compute(Value instruction);
  // For a steady condition.
  Value decide(Value condition);

  // Null if there is no limit.
  Value further() const {
    return further_;
  }

 private:
  Value at_first(Value value);
  Value base_for(Value instruction, Value at_first);
  Value room_in_period(Value instruction, Value first);
  Value room_before_wrap(Value first, std::int64_t stride, bool is_signed);
  Value compare(Value comparison);
  void limit(Value room, std::int64_t stride);

  Builder& code_;
  const Plan& plan_;
  const Translation& fixed_;
  Value first_;
  Translation bases_;
  Value further_ = nullptr;
};

}  // namespace uncuda::lowering
