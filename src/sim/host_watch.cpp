#include "sim/host_watch.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <thread>

#include "sim/host_room.h"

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
