// What the processes behind the mailboxes can see, and whether they live.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tasks/system.h"

namespace uncuda::tasks {

// The children of one worker type.
class Children {
 public:
  // With `pid` 0, any child of ours that maps the mailbox may be its server.
  void add(const void* mailbox, int pid);
  // Finds them, notes their shared memory, and ties their lives to ours.
  void survey();

  // Whether they have our bytes at these addresses, now and after any write.
  bool share(std::uint64_t start, std::uint64_t size) const;
  // False if one of them is known to have other bytes there.
  bool have_copy(std::span<const std::byte> bytes) const;
  // Says how one has ended, or is empty. Reaps nothing.
  std::string obituary();

 private:
  struct Registered {
    std::uint64_t mailbox;
    int pid;
  };

  std::vector<Registered> registered_;
  std::vector<int> pids_;
  // The shared mappings of each, by address.
  std::vector<std::vector<Mapping>> views_;
  std::string early_death_;
  std::unique_ptr<OwnMappings> own_mappings_;
};

// While one exists, a forked child can later be tied to this process by
// `Children::survey`. Until then, nothing changes for it.
class ForkWatch {
 public:
  ForkWatch();
  ForkWatch(const ForkWatch&) = delete;
  ForkWatch& operator=(const ForkWatch&) = delete;
  ~ForkWatch();
};

// Has the calling process killed when `parent` ends, however that happens.
void end_with_parent(int parent);

bool is_mapped(std::uint64_t address);

}  // namespace uncuda::tasks
