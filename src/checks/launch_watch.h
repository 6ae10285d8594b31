// What all threads of the host share while they run one watched launch.
#pragma once

#include <uncuda/checks/sites.h>

#include <optional>
#include <set>
#include <span>

#include "checks/findings.h"
#include "checks/regions.h"
#include "checks/thread_order.h"

namespace uncuda::checks {

class LaunchWatch {
 public:
  // A region that the launch uses.
  struct Target {
    explicit Target(const Region& region);

    std::uintptr_t begin, end;
    bool is_freed;
    bool may_be_unset;
    const char* made_at;
    std::optional<Shadow> shadow;
    // Around what was read, and what was written.
    std::array<std::uintptr_t, 2> lowest{UINTPTR_MAX, UINTPTR_MAX}, highest{};
  };

  // One thread's access.
  struct Access {
    const Site* site;
    uint3 block;
    unsigned rank;
  };

  // With an empty block size, a block is a program instance of Triton's.
  LaunchWatch(
      const Work& work, Sites sites, const void* arguments,
      std::optional<dim3> block_size, std::size_t shared_bytes);

  // As `Regions::find`.
  Target* target_at(std::uintptr_t address, std::size_t slack = 0);
  bool may_write(const Target& target) const;
  void widen(
      Target& target, bool writes, std::uintptr_t low, std::uintptr_t high);

  // "Thread [1,0,0] of block [0,0,0] reads 4 bytes, at a.cu:3".
  std::string describe(const Access& access) const;
  // Whether nothing of this kind is known of these places yet.
  bool is_new(std::string_view kind, const Site& one, const Site& other);
  void add(Finding finding, const Site& one, const Site& other);

  // Tells the findings, and the checker of streams. It is for the thread that
  // has launched.
  void finish();

  const Work work;
  const std::span<const Site> sites;
  const std::optional<dim3> block_size;
  const std::size_t shared_bytes;
  BlockLog blocks;
  // If so, whatever it writes may have the pattern of unwritten memory.
  std::atomic<bool> has_read_unset{false};
  // Sites that an entry need not tell apart have one label. Those that are left
  // without one are not checked for races.
  std::vector<unsigned> label_of_site;
  std::vector<const Site*> site_of_label;

 private:
  // Empty if they are not all known.
  std::optional<std::vector<std::uintptr_t>> written_;
  std::mutex mutex_;
  std::map<std::uintptr_t, Target> targets_;
  std::set<std::tuple<std::string_view, const char*, const char*>> known_;
  std::vector<Finding> findings_;
};

}  // namespace uncuda::checks
