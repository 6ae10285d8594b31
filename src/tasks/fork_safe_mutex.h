// Process-wide locks that a forked child finds unlocked.
#pragma once

#include <pthread.h>

#include <mutex>

namespace uncuda::tasks {

// One mutex for each `Guarded` type. A fork waits for its holder.
template <typename Guarded>
std::mutex& fork_safe_mutex() {
  static std::mutex mutex;
  [[maybe_unused]] static const int registered = pthread_atfork(
      [] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
  return mutex;
}

}  // namespace uncuda::tasks
