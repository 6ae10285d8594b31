// How much memory the host has for this process.
#pragma once

#include <cstdint>
#include <string>

namespace uncuda::sim {

struct Room {
  std::int64_t total;
  std::int64_t left;
};

// Memory and swap, within this process's control groups. Negative where the
// system does not say. `root` is where /proc and /sys are.
Room host_room(const std::string& root = "");

std::int64_t resident_bytes();

}  // namespace uncuda::sim
