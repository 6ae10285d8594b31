// One process's record of its GPU memory. It is kept in a mapped file, so that
// it can be read however the process ends. Not thread-safe, except that `site`
// may run at the same time as the rest.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "report/timeline.h"
#include "sim/memory_observer.h"

namespace uncuda::report {

using sim::Role;

struct Sample {
  double at;
  std::int64_t allocated;
  std::int64_t reserved;
};

struct Share {
  // Empty if unknown.
  std::string site;
  Role role;
  std::int64_t bytes;

  bool operator==(const Share&) const = default;
};

// Of a forked process, the peaks, the charts and the shares leave out what it
// inherited.
struct DeviceSummary {
  int index;
  Level peak;
  // What a card must hold: the peak with what was inherited.
  Level need;
  // The steps that have ended.
  std::int64_t steps;
  // 0 is the set-up, and one more than `steps` is what follows them.
  std::int64_t peak_step;
  std::int64_t refusals;
  // The most that would have been allocated, had a refused request been met.
  std::int64_t largest_demand;
  std::int64_t steps_before_last_refusal;
  // The highest values within each interval, by its start in seconds.
  std::vector<Sample> by_time;
  // The same in steps, counted as `peak_step` is. A step's events are spread
  // evenly over it.
  std::vector<Sample> by_step;
  // They add up to the allocated peak.
  std::vector<Share> held_at_peak;
};

class Ledger {
 public:
  static constexpr int kDevices = 64;
  static constexpr std::uint32_t kSites = 16384;
  static constexpr std::size_t kSamples = 1024;

  // Creates the file, or opens it as it is. Throws std::system_error. A forked
  // process passes its copy of its parent's ledger.
  explicit Ledger(const std::string& path, const Ledger* parent = nullptr);
  ~Ledger();
  Ledger(const Ledger&) = delete;
  Ledger& operator=(const Ledger&) = delete;

  // A new number, or 0, the unknown site, once kSites are in use.
  std::uint32_t site(const std::string& name);
  // Returns the role that an allocated block starts with.
  Role record(const sim::MemoryEvent& event, std::int64_t microseconds);
  // It was that all along, so also at the peak.
  void relabel(sim::BlockId id, Role role);
  void end_step();

  // Grows whenever some device reaches a new peak.
  std::int64_t peaks_reached() const {
    return peaks_reached_;
  }
  // The bytes that were held at a peak, and are still, with no known role;
  // and all that are still held.
  std::pair<std::int64_t, std::int64_t> unexplained() const;

  // The devices on which this process asked for memory.
  std::vector<DeviceSummary> summarise() const;

 private:
  struct File;
  struct Block {
    std::int64_t bytes;
    // Of the device's allocations, from 1.
    std::int64_t number;
    std::int32_t device;
    std::uint32_t site;
    Role role;
  };

  void move(Block& block, Role role);

  File* file_;
  // Not in the file, so that a fork gets them as they were at that moment.
  std::array<Level, kDevices> latest_{};
  std::array<Level, kDevices> inherited_{};
  // Without those that were inherited.
  std::unordered_map<sim::BlockId, Block> blocks_;
  std::int64_t peaks_reached_ = 0;
};

}  // namespace uncuda::report
