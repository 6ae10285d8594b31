#include "redirect/counters.h"

#include <mutex>

namespace uncuda::redirect {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<std::string, Counter> counters;
};

// Never destroyed: other threads may still be counting during exit.
Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

}  // namespace

Counter& counter(const std::string& name) {
  const std::lock_guard lock(registry().mutex);
  return registry().counters[name];
}

std::map<std::string, std::uint64_t> read_counters() {
  const std::lock_guard lock(registry().mutex);
  return {registry().counters.begin(), registry().counters.end()};
}

void reset_counters() {
  const std::lock_guard lock(registry().mutex);
  for (auto& [name, calls] : registry().counters) {
    calls = 0;
  }
}

}  // namespace uncuda::redirect
