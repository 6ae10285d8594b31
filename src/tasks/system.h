// What the task runtime needs of the operating system, beyond POSIX.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace uncuda::tasks {

// Those that this thread may run on.
unsigned usable_processors();
int current_processor();

// Returns when another process or thread wakes it, if `word` is not `seen`,
// after a `limit` other than zero, or for no reason.
void sleep_on(
    std::atomic<std::uint32_t>& word, std::uint32_t seen,
    std::chrono::microseconds limit);
void wake_one(std::atomic<std::uint32_t>& word);

// The signal comes when `parent` has ended, and may come before too.
void signal_when_ended(int parent, int signal);

// Among these are all of this process's children.
std::vector<int> possible_children();

struct Mapping {
  std::uint64_t start;
  std::uint64_t end;
  std::uint64_t offset;
  std::uint64_t device;
  std::uint64_t inode;
  bool is_shared;
};

// By address. Empty if the system does not say.
std::vector<Mapping> mappings_of(int pid);

// Looks up this process's mappings, one at a time.
class OwnMappings {
 public:
  OwnMappings();
  OwnMappings(const OwnMappings&) = delete;
  OwnMappings& operator=(const OwnMappings&) = delete;
  ~OwnMappings();

  std::optional<Mapping> at(std::uint64_t address) const;

 private:
  [[maybe_unused]] int descriptor_ = -1;
};

// True only if that process is known to have other bytes at this address.
bool differs_in(int pid, std::span<const std::byte> bytes);

}  // namespace uncuda::tasks
