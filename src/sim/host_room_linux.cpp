#include <algorithm>
#include <fstream>

#include "sim/host_room.h"

namespace uncuda::sim {
namespace {

// The number after `label` in a file of the kernel's, or the file's first.
std::int64_t figure_in(const std::string& path, const std::string& label = "") {
  std::ifstream file(path);
  for (std::string word; word != label && file >> word;) {
  }
  std::int64_t number = 0;
  return file >> number ? number : -1;
}

// Cached files can be given up, and a group may be allowed to swap.
Room within_group(
    Room room, std::int64_t free_swap, const std::string& folder,
    bool is_version_1) {
  const auto figure = [&](const char* file, const std::string& label = "") {
    return figure_in(folder + "/memory." + file, label);
  };
  const std::int64_t most = figure(is_version_1 ? "limit_in_bytes" : "max");
  if (most <= 0 || most >= room.total) {
    return room;
  }
  const std::string all = is_version_1 ? "total_" : "";
  const std::int64_t swap_limit = figure("swap.max");
  const std::int64_t swap =
      swap_limit < 0 ? free_swap
                     : std::min(free_swap, swap_limit - figure("swap.current"));
  const std::int64_t left =
      most + swap - figure(is_version_1 ? "usage_in_bytes" : "current") +
      figure("stat", all + "active_file") +
      figure("stat", all + "inactive_file");
  return {most + swap, std::min(room.left, left)};
}

}  // namespace

Room host_room(const std::string& root) {
  const auto figure = [&](const char* label) {
    return 1024 * figure_in(root + "/proc/meminfo", label);
  };
  const std::int64_t free_swap = figure("SwapFree:");
  Room room{
      figure("MemTotal:") + figure("SwapTotal:"),
      figure("MemAvailable:") + free_swap};
  // Lines such as "0::/job/step" or "4:memory:/job". A container sees its own
  // group as the top.
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool is_version_1 = line.find(":memory:/") != std::string::npos;
    if (!is_version_1 && !line.starts_with("0::/")) {
      continue;
    }
    const std::string top =
        root + (is_version_1 ? "/sys/fs/cgroup/memory" : "/sys/fs/cgroup");
    for (std::string group = line.substr(line.find('/'));;
         group.resize(group.rfind('/'))) {
      room = within_group(room, free_swap, top + group, is_version_1);
      if (group.empty()) {
        break;
      }
    }
  }
  return room;
}

std::int64_t resident_bytes() {
  return 1024 * figure_in("/proc/self/status", "VmRSS:");
}

}  // namespace uncuda::sim
