// `--strict` and `--sanitize` on the virtual GPU. Each is a plug-in on a few
// events.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <uncuda/checks/events.h>

#include <atomic>
#include <span>

#include "sim/host_kernel.h"

namespace uncuda::sim {

struct OperatorCall {
  const c10::OperatorHandle& op;
  const Traits& traits;
  // That of the traits.
  std::string_view name;
  std::span<c10::IValue> arguments;
  c10::DeviceIndex device;
};

enum class HostWait { kForStream, kForDevice, kForEvent, kForStaging };

class Checker {
 public:
  // It may change the arguments.
  virtual void before(const OperatorCall& /*call*/) {}
  virtual void failed(
      const OperatorCall& /*call*/, const c10::Error& /*error*/) {}
  virtual void after(
      const OperatorCall& /*call*/, std::span<c10::IValue> /*results*/) {}
  virtual void allocating() {}
  // These two come around a wait. An operator's is announced after `before`,
  // and has happened after `after`.
  virtual void host_will_wait(HostWait /*wait*/) {}
  virtual void host_waits(HostWait /*wait*/, c10::Stream /*stream*/) {}

 protected:
  ~Checker() = default;
};

struct CheckSettings {
  checks::Events* events = nullptr;
  bool is_strict = false;
  bool sanitizes = false;
  // Ten times the major number, and the minor.
  std::int64_t capability = 0;
  checks::Hooks hooks{};
  // Of an operator that is not torch's own.
  bool (*lacks_cuda_kernel)(const char* name) = nullptr;
};
inline CheckSettings check_settings;
inline std::atomic<bool> is_checking{false};

void configure_checks(const CheckSettings& settings);

// Null unless it sanitizes.
inline checks::Events* sanitizer() {
  return is_checking.load(std::memory_order_relaxed) && check_settings.sanitizes
             ? check_settings.events
             : nullptr;
}

inline checks::Stream checked(c10::Stream stream) {
  return {stream.device_index(), static_cast<std::uintptr_t>(stream.id())};
}
c10::Stream stream_on(c10::DeviceIndex device);

// Calls `run` amid the checkers. It must replace the arguments by the results.
void run_checked(
    const c10::OperatorHandle& op, const Traits& traits,
    c10::DeviceIndex device, c10::Stack& stack, c10::function_ref<void()> run);
// For `Traits::may_wait`.
bool may_have_host_wait(const c10::OperatorHandle& op, std::string_view name);
// Whether `--strict` needs to see the operator's calls.
inline bool concerns_strict(const Traits& traits) {
  return traits.may_wait || traits.strict_rule != nullptr;
}

void tell_checkers_of_allocation();
inline void check_allocation() {
  if (is_checking.load(std::memory_order_relaxed)) [[unlikely]] {
    tell_checkers_of_allocation();
  }
}
void check_host_wait(HostWait wait, c10::Stream stream);

// Whether a copy between the host and the device leaves the host to go on.
bool copies_in_background(const OperatorCall& call);

// Whether this thread is capturing a CUDA graph.
inline thread_local bool is_capturing = false;

// While it is above 0, this thread's operators are uncuda's own business.
inline thread_local int checks_paused = 0;

}  // namespace uncuda::sim
