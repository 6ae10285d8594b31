// What a function may do by way of those that it calls.
#pragma once

#include <functional>
#include <set>

#include "kernels/lowering/ir.h"

namespace uncuda::lowering {

class Reach {
 public:
  // `does` is asked of each instruction. A call through a pointer counts as a
  // call of every function whose address is taken.
  Reach(Module module, const std::function<bool(Value)>& does);

  bool includes(Value function) const {
    return functions_.contains(function);
  }
  // Whether it is a call of such a function.
  bool is_entered_by(Value instruction) const;

 private:
  // Null stands for the target of a call through a pointer.
  std::set<Value> functions_;
};

bool is_wait(Value instruction);
// A call by which a watched kernel tells the checks of one thread's access.
bool is_watch(Value instruction);
enum WatchOperand : unsigned {
  kWatchedAddress = 2,
  kWatchedOrigin,
  kWatchedThread,
  kWatchedValue,
};
bool is_indirect_call(Value instruction);
// Whether it has the address of `threadIdx` or of one of its kin.
bool names_index(Value instruction);
// Whether it does, or has the engine report them.
bool needs_indices(Value instruction);

}  // namespace uncuda::lowering
