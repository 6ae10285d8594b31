#include "kernels/engine/faults.h"

#include <pthread.h>
#include <uncuda/kernels/instructions.h>
#include <uncuda/kernels/runtime_state.h>
#include <unistd.h>

#include <atomic>
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <sstream>
#include <stdexcept>
#include <utility>

#include "checks/findings.h"
#include "checks/modes.h"
#include "kernels/engine/signals.h"
#include "kernels/engine/system.h"

namespace uncuda::kernels {
namespace {

constexpr int kIllegalAddress = 700;
constexpr int kAssert = 710;
constexpr int kLaunchFailure = 719;

// What a thread that runs kernels needs to leave one.
struct Escape {
  // Null outside kernels.
  std::jmp_buf* target = nullptr;
  // A handler cannot allocate, so it leaves these in place of a fault.
  siginfo_t signal{};
  std::uintptr_t stack_pointer = 0;
  std::optional<Fault> fault;
  SignalStack signal_stack;
};

// A handler finds it by this key: a thread's first use of a thread-local
// variable may allocate.
const pthread_key_t kEscapeKey = [] {
  pthread_key_t key{};
  pthread_key_create(&key, [](void* it) { delete static_cast<Escape*>(it); });
  return key;
}();

Escape* escape_if_any() {
  return static_cast<Escape*>(pthread_getspecific(kEscapeKey));
}

Escape& own_escape() {
  Escape* escape = escape_if_any();
  if (escape == nullptr) {
    escape = new Escape;
    pthread_setspecific(kEscapeKey, escape);
  }
  return *escape;
}

[[noreturn]] void leave_kernel() {
  _longjmp(*own_escape().target, 1);
}

bool catch_in_kernel(int /*signal*/, siginfo_t* info, void* context) {
  if (!is_in_kernel()) {
    return false;
  }
  // A later handler has raised it again. The instruction will now repeat it.
  if (was_sent(*info)) {
    return info->si_pid == getpid();
  }
  Escape& escape = own_escape();
  escape.signal = *info;
  escape.stack_pointer = stack_pointer_of(context);
  leave_kernel();
}

std::string bad_access(const Escape& escape) {
  constexpr std::uintptr_t kNear = 1 << 16;
  const auto address = reinterpret_cast<std::uintptr_t>(escape.signal.si_addr);
  if (lacks_address(escape.signal)) {
    return "it used an address that is misaligned, or beyond all memory";
  }
  std::ostringstream text;
  text << "it used the illegal address 0x" << std::hex << address;
  if (address < kNear) {
    text << ", by a null pointer";
  } else if (address + kNear - escape.stack_pointer < 2 * kNear) {
    text << ", since its stack overflowed";
  }
  return text.str();
}

Fault fault_of_signal(const Escape& escape) {
  switch (escape.signal.si_signo) {
    case SIGFPE:
      return {
          kLaunchFailure,
          "an integer division was by zero or overflowed. A GPU lets that "
          "pass, and so does uncuda if you install clang"};
    case SIGILL:
    case SIGTRAP:
      return {kLaunchFailure, "it reached a trap, or code that is unreachable"};
    default:
      return {kIllegalAddress, bad_access(escape)};
  }
}

// In a `catch`.
Fault fault_of_exception() {
  try {
    throw;
  } catch (const std::exception& error) {
    return {kLaunchFailure, error.what()};
  } catch (...) {
    return {kLaunchFailure, "it threw an exception"};
  }
}

// False if it left by the jump. Its caller's variables are safe from that.
__attribute__((noinline)) bool run_with_target(
    Escape& escape, RunBlocks run, const void* closure, const Block& first,
    unsigned count) {
  std::jmp_buf target;
  if (_setjmp(target) != 0) {
    return false;
  }
  escape.target = &target;
  run(closure, first, count);
  return true;
}

std::string spelled(uint3 index) {
  return "[" + std::to_string(index.x) + "," + std::to_string(index.y) + "," +
         std::to_string(index.z) + "]";
}

// One for the process, as a GPU's error is for all threads.
struct LatestFault {
  std::mutex mutex;
  int code = 0;
  std::string details;
};
LatestFault* const latest_fault = new LatestFault;
std::atomic<int> untaken_fault{0};

}  // namespace

void watch_for_signals() {
  filter_signals(catch_in_kernel);
}

bool is_in_kernel() {
  const Escape* escape = escape_if_any();
  return escape != nullptr && escape->target != nullptr;
}

std::optional<Fault> run_guarded(
    RunBlocks run, const void* closure, const Block& first, unsigned count) {
  reset_barriers();
  Escape& escape = own_escape();
  std::jmp_buf* const outer = escape.target;
  bool has_ended = false;
  try {
    has_ended = run_with_target(escape, run, closure, first, count);
  } catch (...) {
    escape.fault = fault_of_exception();
  }
  escape.target = outer;
  if (has_ended) {
    return {};
  }
  abandon_fibers();
  std::optional<Fault> fault = std::exchange(escape.fault, {});
  if (!fault) {
    fault = fault_of_signal(escape);
    fault->is_signal = true;
  }
  fault->block = blockIdx;
  fault->thread = threadIdx;
  return fault;
}

std::string describe(const Fault& fault, const char* kernel) {
  const std::string block = spelled(fault.block);
  if (!fault.source.empty() && fault.thread) {
    return fault.source + ": block: " + block +
           ", thread: " + spelled(*fault.thread) + " " + fault.cause;
  }
  return "kernel " + std::string(kernel) + " failed in block " + block +
         (fault.thread ? ", thread " + spelled(*fault.thread) : "") + ": " +
         (fault.source.empty() ? "" : fault.source + ": ") + fault.cause;
}

void report(const Fault& fault, const char* kernel) {
  std::string details = describe(fault, kernel);
  std::fprintf(
      stderr, "%s%s\n",
      fault.code == kAssert ? "" : "uncuda: ", details.c_str());
  // The checks have told of those faults that they cause.
  const bool is_stuck = fault.cause.starts_with("a barrier");
  if (checks::sanitizes() &&
      (is_stuck || (fault.is_signal && fault.code == kIllegalAddress))) {
    checks::report(
        {is_stuck ? "divergent-barrier" : "out-of-bounds",
         "a launch has failed" + checks::at_lines(checks::python_lines()),
         {details},
         is_stuck ? "let every lane of a mask make the same call"
                  : "check the pointer and the index",
         kernel});
  }
  const std::scoped_lock lock(latest_fault->mutex);
  latest_fault->details = std::move(details);
  untaken_fault = latest_fault->code = fault.code;
}

int pending_fault() {
  return untaken_fault.load(std::memory_order_relaxed);
}

int take_error() {
  const int own = std::exchange(last_error(), 0);
  // On a GPU it stays until the context is gone.
  const bool takes = pending_fault() != 0 && !checks::is_strict();
  const int fault = takes ? untaken_fault.exchange(0) : pending_fault();
  return fault != 0 ? fault : own;
}

void clear_fault() {
  last_error() = untaken_fault = 0;
}

const char* error_details(int code) {
  thread_local std::string details;
  const std::scoped_lock lock(latest_fault->mutex);
  details = code == latest_fault->code ? "\n" + latest_fault->details : "";
  return details.c_str();
}

// A jump destroys nothing, so each of these has no object left when it jumps.

void leave_if_it_throws(void (*function)(const void*), const void* argument) {
  try {
    function(argument);
    return;
  } catch (...) {
    own_escape().fault = fault_of_exception();
  }
  leave_kernel();
}

void fault(const char* message) {
  fault_with(kLaunchFailure, message);
}

void fault_with(int code, const char* message) {
  if (!is_in_kernel()) {
    throw std::runtime_error(message);
  }
  own_escape().fault = {code, message};
  leave_kernel();
}

void fail_assertion(
    const char* expression, const char* file, int line, const char* function) {
  if (!is_in_kernel()) {
    std::fprintf(
        stderr, "%s: %s:%d: %s: Assertion `%s' failed.\n", program_name(), file,
        line, function, expression);
    std::abort();
  }
  own_escape().fault = {
      kAssert, "Assertion `" + std::string(expression) + "` failed.",
      std::string(file) + ":" + std::to_string(line) + ": " + function};
  leave_kernel();
}

void fail_assertion(const char* expression, const char* file, int line) {
  thread_local std::string message;
  message = std::string(file) + ":" + std::to_string(line) + ": Assertion `" +
            expression + "` failed";
  fault(message.c_str());
}

}  // namespace uncuda::kernels
