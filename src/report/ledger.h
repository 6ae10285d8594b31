// One process's record of its GPU memory. It is kept in a mapped file, so that
// it can be read however the process ends. Not thread-safe, except that `site`
// and `record` may run at the same time.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "sim/memory_observer.h"

namespace uncuda::report {

struct Sample {
  double seconds;
  std::int64_t allocated;
  std::int64_t reserved;
};

struct Level {
  std::int64_t allocated;
  std::int64_t reserved;

  void raise_to(Level other) {
    allocated = std::max(allocated, other.allocated);
    reserved = std::max(reserved, other.reserved);
  }
};

// Of a forked process, the peaks, the timeline and the sites leave out what it
// inherited.
struct DeviceSummary {
  int index;
  std::int64_t peak_allocated;
  std::int64_t peak_reserved;
  std::int64_t refusals;
  // The most that would have been allocated, had a refused request been met.
  std::int64_t largest_demand;
  // What a card must hold: the peak with what was inherited.
  Level need;
  // The highest values within each of at most kSamples equal intervals.
  std::vector<Sample> timeline;
  // Bytes by site name. The empty name stands for unknown sites.
  std::map<std::string, std::int64_t> held_at_peak;
};

class Ledger {
 public:
  static constexpr int kDevices = 64;
  static constexpr std::uint32_t kSites = 4096;
  static constexpr std::size_t kSamples = 1024;

  // Creates the file, or opens it as it is. Throws std::system_error. A forked
  // process passes its copy of its parent's ledger.
  explicit Ledger(const std::string& path, const Ledger* parent = nullptr);
  ~Ledger();
  Ledger(const Ledger&) = delete;
  Ledger& operator=(const Ledger&) = delete;

  // A number for the name, or `unknown_site` once kSites are in use. No
  // ancestor has used it, so a release tells whose block it was.
  std::uint32_t site(const std::string& name);
  std::uint32_t unknown_site() const {
    return first_site_;
  }
  void record(const sim::MemoryEvent& event, std::int64_t microseconds);

  // The devices on which this process asked for memory.
  std::vector<DeviceSummary> summarise() const;

 private:
  struct File;

  File* file_;
  std::unordered_map<std::string, std::uint32_t> sites_;
  std::uint32_t first_site_ = 0;
  // Not in the file, so that a fork gets them as they were at that moment.
  std::array<Level, kDevices> latest_{};
  std::array<Level, kDevices> inherited_{};
};

}  // namespace uncuda::report
