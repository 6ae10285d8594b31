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

std::map<std::string, std::uint64_t> read_counters();
void reset_counters();

}  // namespace uncuda::redirect
