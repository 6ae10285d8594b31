// Where the running gang keeps what its threads have in common.
#pragma once

#include "kernels/lowering/bases.h"

namespace uncuda::lowering {

// Most values are variables, which LLVM makes registers, and which are saved in
// a frame one by one. That takes code at every wait, so in a long kernel those
// that live long are in one array, which is saved whole.
class Homes {
 public:
  Homes(Builder& code, const Plan& plan);

  Value operator[](Value value) const {
    return places_.at(value);
  }
  // Those of these live values that are saved one by one.
  Values loose(const Values& live) const;

  // Null if it has no words.
  Value array = nullptr;
  std::size_t array_words = 0;

 private:
  const Plan& plan_;
  Translation places_;
  std::set<Value> in_array_;
};

}  // namespace uncuda::lowering
