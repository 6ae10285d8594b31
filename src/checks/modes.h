// Which checks are on. They start as the environment has them.
#pragma once

#include <uncuda/checks/events.h>

#include <atomic>
#include <mutex>

namespace uncuda::checks {

struct Modes {
  std::atomic<bool> is_strict;
  std::atomic<bool> sanitizes;
  Hooks hooks;
};
extern Modes modes;

inline bool is_strict() {
  return modes.is_strict.load(std::memory_order_relaxed);
}
inline bool sanitizes() {
  return modes.sanitizes.load(std::memory_order_relaxed);
}
inline bool is_checking() {
  return is_strict() || sanitizes();
}
inline Events& events() {
  return *uncuda_check_events();
}

// As `Work::lines`. It takes the GIL, and so must not be called under the lock.
const char* python_lines();

// Guards all that the checkers remember.
std::unique_lock<std::mutex> lock_checks();

}  // namespace uncuda::checks
