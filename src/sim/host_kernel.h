// The one kernel behind almost every operator: it runs the CPU's.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <string_view>

namespace uncuda::sim {

struct StrictRule;

// What an operator needs beyond having its arguments viewed on the host.
struct Traits {
  // Of one of torch's own, without `aten::` or a last underscore. Else empty.
  std::string_view name;
  // For the checks: its rule, and whether CUDA's kernel may have the host wait.
  const StrictRule* strict_rule = nullptr;
  bool may_wait = false;
  // Arguments may be on several devices, or on the host.
  bool mixes_devices = false;
  // Works on metadata alone, so the CPU kernel takes device tensors directly.
  bool direct = false;
  // The CPU kernel only loops over other operators.
  bool loops = false;
  // The CPU kernel saves for the backward pass only if an input asks for it.
  bool reads_requires_grad = false;
  // CUDA's kernel sums in float32, where the CPU's sums in half precision.
  bool always_widens = false;
  // Even views that are only read may be changed, so none can be shared.
  bool may_alter_views = false;
  bool has_large_scratch = false;
  bool uses_blas = false;
  bool adds_bias = false;
  bool indexes = false;
  // The position of the generator argument, or -1.
  int generator = -1;

  // This leaves out what only the checks need.
  static Traits of(const c10::FunctionSchema& schema);
  static Traits of(const c10::OperatorHandle& op);
};

// `host_key` is the CPU's counterpart of the key that was dispatched on.
void run_on_host(
    const c10::OperatorHandle& op, const Traits& traits,
    c10::DispatchKey host_key, c10::Stack& stack);

}  // namespace uncuda::sim
