// Getting out of a kernel that cannot go on. Compiled device code has no unwind
// tables, so the way out is a long jump.
#pragma once

#include <uncuda/kernels/engine.h>

#include <optional>
#include <string>

namespace uncuda::kernels {

struct Fault {
  // A cudaError_t.
  int code;
  std::string cause;
  // For an assertion: its file, line and function.
  std::string source = {};
  // It came at any instruction, and not by a call.
  bool is_signal = false;
  uint3 block = {};
  std::optional<uint3> thread = {};
};

// From now on, a signal that a kernel causes is a fault. It takes system calls,
// and has to be repeated if someone else installs a handler.
void watch_for_signals();

// Runs `count` blocks, up to their first fault. It is given the indices that
// were current.
std::optional<Fault> run_guarded(
    RunBlocks run, const void* closure, const Block& first, unsigned count);

// `fault`, with another cudaError_t.
[[noreturn]] void fault_with(int code, const char* message);

// Calls it, and makes an exception a fault. For the top of a fiber's stack.
void leave_if_it_throws(void (*function)(const void*), const void* argument);

// In fibers.cpp: forgets the block that a fault has left.
void abandon_fibers();

// Prints the fault, and keeps it for `pending_fault`.
void report(const Fault& fault, const char* kernel);
// Takes it even where it would stick, as `cudaDeviceReset` does.
void clear_fault();
std::string describe(const Fault& fault, const char* kernel);

}  // namespace uncuda::kernels
