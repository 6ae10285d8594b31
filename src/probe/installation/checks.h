// The checks of `doctor --full`.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "probe/runner.h"

namespace uncuda::probe::installation {

using platform::find_program;
using platform::is_folder;
using platform::is_present;
using platform::to_path;
using platform::variable;

enum class Status { kOk, kWarning, kError, kSkipped };

struct Check {
  std::string topic;
  Status status;
  std::string detail;
  std::string fix = {};  // NOLINT(readability-redundant-member-init)
};

using Checks = std::vector<Check>;

// Each is empty when it is not installed or cannot be read.
struct Versions {
  std::string python;
  std::string torch;
  std::string torch_npu;
  std::string cann;
};

void check_cann(
    const std::optional<std::string>& home, bool has_npu, Checks& checks);
void check_versions(const Versions& versions, Checks& checks);

// Those that are set, from a fixed list that holds no secrets.
std::map<std::string, std::string> relevant_variables();
void check_variables(Checks& checks);

// For the code that uncuda compiles as a program runs. The first returns the
// compiler's command, and the second `{folder, free_mb}`.
Names check_compiler(const Runner& runner, Checks& checks);
Json check_cache(Checks& checks);

}  // namespace uncuda::probe::installation
