// Runs probes side by side, each in a process of its own with a time limit.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "probe/json.h"

namespace uncuda::probe {

struct Job {
  // The key of its result.
  std::string name;
  // The registered name of the probe, then its arguments.
  std::vector<std::string> command;
  // Changes to the environment; no value removes the variable.
  std::map<std::string, std::optional<std::string>> environment = {};
};

struct Runner {
  std::chrono::duration<double> time_limit{20};
  // Called while waiting. It may throw, which ends the probes.
  std::function<void()> check_interruption = {};

  // For each job, what its probe reported, however far it got, and `process`:
  // {outcome, detail, output}. The outcome is "finished", "crashed", "exited",
  // "timed_out" or "not_started".
  Json run(const std::vector<Job>& jobs) const;
};

}  // namespace uncuda::probe
