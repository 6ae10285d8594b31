// The memory that a GPU may use, by address. All of it needs the lock.
#pragma once

#include <array>
#include <deque>
#include <map>
#include <vector>

#include "checks/footprint.h"

namespace uncuda::checks {

// A use that may not have ended, as far as the host knows.
struct Pending {
  Footprint bytes;
  Work work;
  bool writes;
  // Its stream's number, and its place in that stream.
  std::size_t timeline;
  std::uint64_t tick;
  // It was made of a tensor that had this memory before.
  bool is_inherited = false;
};

struct Region : Allocation {
  std::uintptr_t begin() const {
    return reinterpret_cast<std::uintptr_t>(start);
  }
  std::uintptr_t end() const {
    return begin() + bytes;
  }

  // Of unset memory, as `Work::lines`.
  const char* made_at = "";
  // Two storages may have the same memory. Freed memory has none.
  int owners = 1;
  bool is_lent = false;
  std::vector<Pending> pending{};
};

class Regions {
 public:
  // Null if it is known already. Any others that it overlaps are forgotten.
  Region* add(const Allocation& allocation);
  // The one that holds the address, or else the nearest within `slack` bytes.
  Region* find(std::uintptr_t address, std::size_t slack = 0);
  Region* find(const void* address) {
    return find(reinterpret_cast<std::uintptr_t>(address));
  }
  // Remembers it as freed for a while, if there is a keeper. Gives those that
  // must now be released, which the caller does without the lock.
  std::vector<Keeper> retire(Region& region, Keeper keeper);

 private:
  struct Kept {
    std::uintptr_t begin;
    std::size_t bytes;
    Keeper keeper;
  };

  void forget(std::uintptr_t begin);
  Region*& recent_at(std::uintptr_t begin) {
    return recent_[begin / 64 % recent_.size()];
  }

  std::map<std::uintptr_t, Region> by_begin_;
  // Most searches are for the start of one that was just made or found.
  std::array<Region*, 1021> recent_{};
  std::deque<Kept> kept_;
  std::size_t kept_bytes_ = 0;
};

Regions& regions();

}  // namespace uncuda::checks
