// Chooses how a kernel is to run, and describes it to the engine.
#pragma once

#include "kernels/lowering/flatten.h"
#include "kernels/lowering/reach.h"

namespace uncuda::lowering {

struct Lowered {
  // A `kernels::CompiledKernel`.
  Value description;
  Value code;
  // Why its threads run one by one. Empty if they do not.
  std::string obstacle;
};

class Forms {
 public:
  // If `is_relocatable`, a pointer may lead to a function of another file.
  Forms(Module device, Machine machine, bool is_relocatable);

  Lowered lower(const Entry& entry, bool may_use_gangs) const;

 private:
  std::string obstacle_in(Value function) const;
  bool publish_indices(Value function) const;

  Module device_;
  Machine machine_;
  bool is_relocatable_;
  Reach waiting_;
  Reach indexing_;
  Reach spinning_;
};

}  // namespace uncuda::lowering
