#include "probe/library.h"

namespace uncuda::probe {

std::optional<Library> Library::open(
    std::span<const std::string> candidates, std::vector<LoadAttempt>& attempts,
    platform::Scope scope) {
  for (const std::string& name : candidates) {
    const platform::Loaded loaded = platform::load_library(name, scope);
    if (loaded.handle != nullptr) {
      return Library(loaded.handle, loaded.path);
    }
    attempts.push_back({loaded.path, loaded.error, loaded.is_broken});
  }
  return std::nullopt;
}

}  // namespace uncuda::probe
