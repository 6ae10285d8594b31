// Opens a probe's library, and reports how that went.
#pragma once

#include "probe/child/report.h"
#include "probe/library.h"

namespace uncuda::probe::child {

// Sets `found`, `library_path` and `attempts` under `report`.
inline std::optional<Library> open_and_report(
    std::span<const std::string> candidates, const Report& report = result(),
    platform::Scope scope = platform::Scope::kLocal) {
  std::vector<LoadAttempt> attempts;
  auto library = Library::open(candidates, attempts, scope);
  report["found"].set(library.has_value());
  if (library) {
    report["library_path"].set(library->path());
  }
  for (std::size_t at = 0; at < attempts.size(); ++at) {
    const Report attempt = report["attempts"][at];
    attempt["path"].set(attempts[at].path);
    attempt["error"].set(attempts[at].error);
    attempt["is_broken"].set(attempts[at].is_broken);
  }
  return library;
}

}  // namespace uncuda::probe::child
