// Runs probes side by side, each in a process of its own with a time limit.
#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "probe/json.h"
#include "probe/platform/system.h"

namespace uncuda::probe {

struct Job {
  // The key of its result.
  std::string name;
  // The registered name of the probe, then its arguments.
  std::vector<std::string> command;
  platform::VariableChanges environment = {};
};

// `uncuda-doctor`, where it is installed beside the library that holds this.
std::string installed_program();

struct Runner {
  static constexpr std::chrono::duration<double> kDefaultLimit{20};

  std::chrono::duration<double> time_limit = kDefaultLimit;
  // Called while waiting. It may throw, which ends the probes.
  std::function<void()> check_interruption = {};
  // What each probe's process runs.
  std::string program = installed_program();

  // For each job, what its probe reported, however far it got, and `process`:
  // {outcome, detail, output}. The outcome is "finished", "crashed", "exited",
  // "timed_out" or "not_started".
  Json run(const std::vector<Job>& jobs) const;
};

}  // namespace uncuda::probe
