// The checks of `doctor --full`.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace uncuda::probe::installation {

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
    const std::optional<std::filesystem::path>& home, bool has_npu,
    Checks& checks);
void check_versions(const Versions& versions, Checks& checks);

// Those that are set, from a fixed list that holds no secrets.
std::map<std::string, std::string> relevant_variables();
void check_variables(Checks& checks);

// Keep these two in step with python/uncuda/_build/cache.py.
std::filesystem::path cache_folder();
Check check_cache(const std::filesystem::path& folder);

// Counted where the folder would be made, if it does not exist yet.
std::optional<std::uintmax_t> free_mib(const std::filesystem::path& folder);
Check check_disk_space(const std::filesystem::path& folder);

}  // namespace uncuda::probe::installation
