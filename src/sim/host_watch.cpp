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

#include "sim/values.h"

namespace uncuda::sim {
namespace {

constexpr std::int64_t kWatchFrom = std::int64_t{128} << 20;
constexpr std::int64_t kLeastSpare = std::int64_t{64} << 20;
// No process writes fresh pages faster.
constexpr std::int64_t kBytesPerMillisecond = std::int64_t{16} << 20;

std::atomic<std::int64_t> resident_limit{0};
std::atomic<std::int64_t> allocated_unwatched{0};
std::atomic<bool> is_watching{false};

// The number after `label` in a file of the kernel's, or the file's first.
std::int64_t figure_in(const std::string& path, const std::string& label = "") {
  std::ifstream file(path);
  for (std::string word; word != label && file >> word;) {
  }
  std::int64_t number = 0;
  return file >> number ? number : -1;
}

struct Room {
  std::int64_t total;
  std::int64_t left;
};

// Of the container, where that is less. Cached files can be given up.
Room within_control_group(Room room) {
  struct Names {
    const char* folder;
    const char* limit;
    const char* usage;
    const char* prefix;
  };
  for (const auto& [folder, limit, usage, prefix] :
       {Names{"/sys/fs/cgroup/memory.", "max", "current", ""},
        Names{
            "/sys/fs/cgroup/memory/memory.", "limit_in_bytes", "usage_in_bytes",
            "total_"}}) {
    const std::string stem = folder;
    const std::int64_t most = figure_in(stem + limit);
    if (most > 0 && most < room.total) {
      std::int64_t left = most - figure_in(stem + usage);
      for (const char* kind : {"active_file", "inactive_file"}) {
        left += figure_in(stem + "stat", prefix + std::string(kind));
      }
      room = {most, std::min(room.left, left)};
    }
  }
  return room;
}

std::int64_t resident_bytes() {
  return 1024 * figure_in("/proc/self/status", "VmRSS:");
}

// Negative where the system does not say.
Room host_room() {
  const auto with_swap = [](const char* memory, const char* swap) {
    return 1024 * (figure_in("/proc/meminfo", memory) +
                   figure_in("/proc/meminfo", swap));
  };
  const Room room = within_control_group(
      {with_swap("MemTotal:", "SwapTotal:"),
       with_swap("MemAvailable:", "SwapFree:")});
  const std::int64_t limit = resident_limit;
  return limit > 0 && limit < room.total
             ? Room{limit, std::min(room.left, limit - resident_bytes())}
             : room;
}

[[noreturn]] void stop_for_want_of(const Room& room) {
  std::fprintf(
      stderr,
      "uncuda: error: the program is about to exhaust the host's %.1f GiB of "
      "memory, %s\n",
      static_cast<double>(room.total) / (1 << 30),
      skips_computing ? "although --no-compute holds no large tensors; for "
                        "many processes, use --ranks"
                      : "in which the virtual GPU computes. To learn whether "
                        "it fits a card, add --no-compute");
  _exit(1);
}

void watch() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  for (Room room = host_room(); room.total > 0; room = host_room()) {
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

void limit_host_memory(std::size_t bytes) {
  resident_limit = static_cast<std::int64_t>(bytes);
}

void note_host_allocation(std::size_t bytes) {
  if (!is_watching &&
      (allocated_unwatched += static_cast<std::int64_t>(bytes)) > kWatchFrom &&
      !is_watching.exchange(true)) {
    [[maybe_unused]] static const int once =
        pthread_atfork(nullptr, nullptr, [] {
          allocated_unwatched = 0;
          is_watching = false;
        });
    std::thread(watch).detach();
  }
}

void require_host_memory(std::size_t bytes) {
  if (const Room room = host_room();
      room.total > 0 && bytes > static_cast<std::size_t>(room.total)) {
    stop_for_want_of(room);
  }
}

}  // namespace uncuda::sim
