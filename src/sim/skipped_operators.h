// What a run without computing must know about an operator.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

namespace uncuda::sim {

struct Habits {
  enum Kind {
    kOther,
    // It only allocates, views, or calls other operators.
    kPassesOn,
    // It gives the program a number or a truth value.
    kReads,
    // Its result's shape follows from the values of its first argument.
    kSizedByValues,
    // It takes elements from its first argument, however large, by indices or
    // masks.
    kGathers,
    // It picks indices, which are its last result.
    kChooses,
    // Its result is of the same stuff as its source.
    kCopies,
    kCounts,
    // Its results are the same at each place if its arguments are.
    kPointwise,
  };

  Kind kind = kOther;
  // It does not read the arguments that it writes.
  bool overwrites = false;
  bool is_random = false;
  // It refuses arguments of several types, though its Meta kernel does not.
  bool takes_one_type = false;
  // Without `aten::`.
  std::string_view name;

  static Habits of(const c10::OperatorHandle& op);
};

}  // namespace uncuda::sim
