// How often each translated call was made. Safe to use from any thread.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <string>

namespace uncuda::redirect {

using Counter = std::atomic<std::uint64_t>;

// Created on first use. The reference stays valid until the process ends.
Counter& counter(const std::string& name);

using Counts = std::map<std::string, std::uint64_t>;

Counts read_counters();
void reset_counters();

// From now on the counters live in a file, which outlasts a crash, and which
// forked children count into as well. Throws std::system_error.
void keep_counters_in(const std::string& path);
Counts read_counters_from(const std::string& path);

}  // namespace uncuda::redirect
