#include "sim/host_watch.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <fstream>
#include <string>
#include <thread>

namespace uncuda::sim {
namespace {

constexpr std::int64_t kWatchFrom = std::int64_t{128} << 20;
constexpr std::int64_t kLeastSpare = std::int64_t{64} << 20;
// No process writes fresh pages faster.
constexpr std::int64_t kBytesPerMillisecond = std::int64_t{16} << 20;

std::atomic<std::int64_t> resident_limit{0};
std::atomic<std::int64_t> allocated_unwatched{0};
std::atomic<bool> is_watching{false};
std::atomic<bool> is_computing{true};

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

std::int64_t resident_bytes() {
  return 1024 * figure_in("/proc/self/status", "VmRSS:");
}

Room room_within_limit() {
  const std::int64_t limit = resident_limit;
  return limit > 0 ? Room{limit, limit - resident_bytes()} : host_room();
}

[[noreturn]] void stop_for_want_of(const Room& room) {
  std::fprintf(
      stderr,
      "uncuda: error: the program is about to exhaust the host's %.1f GiB of "
      "memory, %s\n",
      static_cast<double>(room.total) / (1 << 30),
      !is_computing ? "although --no-compute holds no large tensors; for "
                      "many processes, use --ranks"
                    : "in which the virtual GPU computes. To learn whether "
                      "it fits a card, add --no-compute");
  _exit(1);
}

void watch() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  for (Room room = room_within_limit(); room.total > 0;
       room = room_within_limit()) {
    const std::int64_t spare =
        room.left - std::max(kLeastSpare, room.total / 100);
    // A small process is not the one to blame.
    if (spare < 0 && resident_bytes() > room.total / 16) {
      stop_for_want_of(room);
    }
    std::this_thread::sleep_for(
        std::chrono::milliseconds(
            std::clamp<std::int64_t>(spare / kBytesPerMillisecond, 5, 1000)));
  }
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

void limit_host_memory(std::size_t bytes, bool computes) {
  is_computing = computes;
  resident_limit = static_cast<std::int64_t>(bytes);
}

void note_host_allocation(std::size_t bytes) {
  if (is_watching) {
    return;
  }
  allocated_unwatched += static_cast<std::int64_t>(bytes);
  if (allocated_unwatched > kWatchFrom && !is_watching.exchange(true)) {
    [[maybe_unused]] static const int once =
        pthread_atfork(nullptr, nullptr, [] {
          allocated_unwatched = 0;
          is_watching = false;
        });
    std::thread(watch).detach();
  }
}

void require_host_memory(std::size_t bytes) {
  if (const Room room = room_within_limit();
      room.total > 0 && bytes > static_cast<std::size_t>(room.total)) {
    stop_for_want_of(room);
  }
}

}  // namespace uncuda::sim
