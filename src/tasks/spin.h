// Short waits, for which sleeping and waking would take longer than the wait.
#pragma once

#include <chrono>

namespace uncuda::tasks {

// How long an idle thread stays awake.
inline constexpr std::chrono::microseconds kSpinBeforeSleep{100};

// Returns whether `is_done()` came true within `limit`.
template <typename Condition>
bool spin_until(std::chrono::nanoseconds limit, Condition is_done) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  while (!is_done()) {
    if (std::chrono::steady_clock::now() > deadline) {
      return false;
    }
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ __volatile__("yield");
#endif
  }
  return true;
}

}  // namespace uncuda::tasks
