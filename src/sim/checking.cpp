#include "sim/checking.h"

#include <ATen/record_function.h>

#include "sim/arguments.h"
#include "sim/host_views.h"
#include "sim/kernel_span.h"
#include "sim/pinned_memory.h"
#include "sim/sanitizing.h"
#include "sim/strict.h"

namespace uncuda::sim {
namespace {

c10::SmallVector<Checker*, 2> checkers;

std::size_t count_masks(const IValue& indices) {
  std::size_t count = 0;
  for_each_tensor(indices, [&](const at::Tensor& index) {
    count += on_device(index) && (index.scalar_type() == at::kBool ||
                                  index.scalar_type() == at::kByte)
                 ? 1
                 : 0;
  });
  return count;
}

// It is copied to the device first.
bool has_host_index(const IValue& indices) {
  bool found = false;
  for_each_tensor(indices, [&](const at::Tensor& index) {
    found = found || (index.is_cpu() && index.numel() != 0);
  });
  return found;
}

// How CUDA's kernel has the host wait, for an operator that may.
std::optional<HostWait> wait_in(const OperatorCall& call) {
  const auto values = call.arguments;
  bool waits = true;
  if (call.name == "copy") {
    const bool to_device = on_device(values[0].toTensor());
    if (to_device == on_device(values[1].toTensor()) ||
        values[0].toTensor().numel() == 0 || copies_in_background(call)) {
      return {};
    }
    return values[2].toBool() ? HostWait::kForStaging : HostWait::kForStream;
  }
  if (call.name == "index") {
    waits = count_masks(values[1]) != 0 || has_host_index(values[1]);
  } else if (call.name == "_index_put_impl") {
    // One mask with a number is `masked_fill_`.
    const std::size_t masks = count_masks(values[1]);
    waits =
        has_host_index(values[1]) ||
        masks >
            (values[2].toTensor().numel() != 1 || values[3].toBool() ? 0 : 1);
  } else if (call.name == "repeat_interleave") {
    waits = values[1].isNone();
  }
  return waits ? std::optional(HostWait::kForStream) : std::nullopt;
}

void announce_wait(HostWait wait) {
  for (Checker* checker : checkers) {
    checker->host_will_wait(wait);
  }
}

void complete_wait(HostWait wait, c10::Stream stream) {
  for (Checker* checker : checkers) {
    checker->host_waits(wait, stream);
  }
}

// The CPU's operators that do the work are nothing to the checkers.
struct Inside {
  Inside() {
    ++checks_paused;
  }
  Inside(const Inside&) = delete;
  Inside& operator=(const Inside&) = delete;
  ~Inside() {
    --checks_paused;
  }
};

}  // namespace

void configure_checks(const CheckSettings& settings) {
  is_checking = false;
  check_settings = settings;
  check_settings.hooks.current_stream = [] {
    return checked(stream_on(current_device()));
  };
  settings.events->configure(
      settings.is_strict, settings.sanitizes, check_settings.hooks);
  checkers.clear();
  if (settings.is_strict) {
    checkers.push_back(&fresh_strict_checker());
  }
  if (settings.sanitizes) {
    checkers.push_back(&sanitizing_checker());
  }
  is_checking = !checkers.empty();
}

c10::Stream stream_on(c10::DeviceIndex device) {
  return c10::Stream(
      c10::Stream::UNSAFE, {kSim, device}, current_stream(device));
}

void run_checked(
    const c10::OperatorHandle& op, const Traits& traits,
    c10::DeviceIndex device, c10::Stack& stack, c10::function_ref<void()> run) {
  if (checks_paused > 0) {
    run();
    return;
  }
  OperatorCall call{op, traits, traits.name, arguments_of(op, stack), device};
  for (Checker* checker : checkers) {
    checker->before(call);
  }
  const auto wait = traits.may_wait ? wait_in(call) : std::nullopt;
  if (wait) {
    announce_wait(*wait);
  }
  // Staging need not wait for the stream, unless the data comes from there.
  const bool drains_stream = wait && (wait != HostWait::kForStaging ||
                                      !on_device(call.arguments[0].toTensor()));
  // Only the sanitizer looks at them afterwards.
  c10::SmallVector<IValue, 8> given;
  if (check_settings.sanitizes) {
    given.append(call.arguments.begin(), call.arguments.end());
  }
  call.arguments = given;
  try {
    const Inside inside;
    // The sanitizer's watch on the host's operators would box each inner one.
    const at::RecordFunctionGuard recording(
        at::isRecordFunctionEnabled() &&
        (!check_settings.sanitizes || traits.name.empty() ||
         device_profilers != 0));
    run();
  } catch (const c10::Error& error) {
    for (Checker* checker : checkers) {
      checker->failed(call, error);
    }
    throw;
  }
  for (Checker* checker : checkers) {
    checker->after(call, std::span(stack).last(op.schema().returns().size()));
  }
  if (drains_stream) {
    complete_wait(HostWait::kForStream, stream_on(device));
  }
}

// torch tags the operators whose results the host must see, if only for their
// shape. The two solvers read their status back.
bool may_have_host_wait(const c10::OperatorHandle& op, std::string_view name) {
  const bool is_tagged = op.hasTag(at::Tag::dynamic_output_shape) ||
                         op.hasTag(at::Tag::data_dependent_output);
  return (is_tagged && name != "_ctc_loss") ||
         is_one_of(
             name, {"copy", "index", "_index_put_impl", "repeat_interleave",
                    "_linalg_eigh", "_linalg_svd"});
}

void tell_checkers_of_allocation() {
  for (Checker* checker : checkers) {
    checker->allocating();
  }
}

void check_host_wait(HostWait wait, c10::Stream stream) {
  if (is_checking.load(std::memory_order_relaxed)) {
    announce_wait(wait);
    complete_wait(wait, stream);
  }
}

// CUDA goes through a buffer of its own for any other memory or layout.
bool copies_in_background(const OperatorCall& call) {
  const at::Tensor& to = call.arguments[0].toTensor();
  const at::Tensor& host = on_device(to) ? call.arguments[1].toTensor() : to;
  return call.arguments[2].toBool() && host.is_cpu() && host.has_storage() &&
         host.is_non_overlapping_and_dense() &&
         is_pinned(host.storage().data());
}

}  // namespace uncuda::sim
