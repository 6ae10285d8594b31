// Decides, for one call of an operator, whether it is computed or skipped.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/impl/LocalDispatchKeySet.h>

#include <atomic>
#include <utility>

#include "sim/host_views.h"

namespace uncuda::sim {

// Takes the place of the kernel for `host_key`, on host tensors.
void compute_or_skip(
    const c10::OperatorHandle& op, c10::DispatchKey host_key,
    c10::Stack& stack);

// Set when unknown values go into memory that torch does not own.
inline std::atomic<bool> wrote_foreign_memory{false};

inline thread_local bool is_deciding = false;

// While one exists, this thread's operators are plain CPU kernels.
class Deciding {
 public:
  Deciding() : outer_(std::exchange(is_deciding, true)) {}
  ~Deciding() {
    is_deciding = outer_;
  }
  Deciding(const Deciding&) = delete;
  Deciding& operator=(const Deciding&) = delete;

 private:
  bool outer_;
  c10::impl::ExcludeDispatchKeyGuard plain_kernels_{kAboveKernels};
};

}  // namespace uncuda::sim
