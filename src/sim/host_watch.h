// Ends a run, with a message, just before it would exhaust the host's memory.
// The system would kill it without a word.
#pragma once

#include <cstddef>

namespace uncuda::sim {

inline constexpr std::size_t kUnwatched = std::size_t{1} << 60;

// The most that this process may keep resident, or 0 for what the host has.
// The advice in the message depends on whether it `computes`.
void limit_host_memory(std::size_t bytes, bool computes);

// Pages cost nothing until they are written, so only a thread can watch them.
// It starts once enough has been allocated to matter.
void note_host_allocation(std::size_t bytes);

// For bytes that are certain to be written.
void require_host_memory(std::size_t bytes);

}  // namespace uncuda::sim
