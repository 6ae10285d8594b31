// What the engine needs of the operating system, beyond POSIX.
#pragma once

#include <csignal>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace uncuda::kernels {

struct Extent {
  bool holds(const void* address) const {
    return reinterpret_cast<std::uintptr_t>(address) - start < bytes;
  }

  std::uintptr_t start;
  std::size_t bytes;
};

inline Extent extent_at(const void* start, std::size_t bytes) {
  return {reinterpret_cast<std::uintptr_t>(start), bytes};
}

// The calling thread's copy of one library's thread-local variables. It does
// not hold `variable` if that copy was not found.
Extent thread_storage_around(const void* variable);

// Their paths.
std::vector<std::string> loaded_libraries();

// Of the code that a signal has interrupted.
std::uintptr_t stack_pointer_of(const void* signal_context);

// Whether a process has sent it, rather than an instruction raised it.
bool was_sent(const siginfo_t& signal);

// Whether the processor has refused an access without giving its address.
bool lacks_address(const siginfo_t& signal);

const char* program_name();

}  // namespace uncuda::kernels
