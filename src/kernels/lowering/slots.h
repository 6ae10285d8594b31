// Where the threads keep the values that vary, between stretches.
#pragma once

#include "kernels/lowering/plan.h"

namespace uncuda::lowering {

// Values of one size share a slot if they never live at the same time.
class Slots {
 public:
  explicit Slots(const Plan& plan);

  // `kernels::kNoSlot` for a value that needs none.
  std::uint32_t operator[](Value value) const;

  std::uint32_t bytes() const {
    return bytes_;
  }

 private:
  std::map<Value, std::uint32_t> offsets_;
  std::uint32_t bytes_ = 0;
};

// The type of a slot's elements, which is a byte for a truth value.
Type stored_type(Value value);

}  // namespace uncuda::lowering
