// The probes that `uncuda-doctor --as-probe NAME [ARGUMENTS...]` can run.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>

namespace uncuda::probe::child {

using Arguments = std::span<const std::string>;
// An exception that escapes becomes the result's `error`.
using Probe = void (*)(Arguments);

inline std::map<std::string_view, Probe>& registry() {
  static std::map<std::string_view, Probe> probes;
  return probes;
}

// Define one at namespace scope, beside the probe.
struct Registration {
  Registration(std::string_view name, Probe probe) {
    registry().emplace(name, probe);
  }
};

// Runs the probe that the first word names, and ends the process. Returns only
// if there is no such probe, or no doctor to report to.
void run(Arguments words);

}  // namespace uncuda::probe::child
