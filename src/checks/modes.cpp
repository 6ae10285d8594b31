#include "checks/modes.h"

#include <pthread.h>
#include <strings.h>

#include <algorithm>
#include <array>
#include <cstdlib>

namespace uncuda::checks {
namespace {

bool is_switched_on(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr &&
         std::ranges::any_of(
             std::array{"1", "yes", "true", "on"},
             [value](const char* on) { return strcasecmp(value, on) == 0; });
}

}  // namespace

Modes modes{
    is_switched_on("UNCUDA_STRICT"), is_switched_on("UNCUDA_SANITIZE"), {}};

const char* python_lines() {
  return modes.hooks.lines != nullptr ? modes.hooks.lines() : "";
}

std::unique_lock<std::mutex> lock_checks() {
  // Never destroyed: tensors are still released during exit.
  static std::mutex* const mutex = [] {
    const auto unlock = [] { mutex->unlock(); };
    pthread_atfork([] { mutex->lock(); }, unlock, unlock);
    return new std::mutex;
  }();
  return std::unique_lock(*mutex);
}

}  // namespace uncuda::checks
