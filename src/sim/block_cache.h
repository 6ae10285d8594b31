// Keeps large freed host blocks for reuse. The C library would return them to
// the system, and each training step would then fault the same pages in again.
#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <set>
#include <unordered_map>

namespace uncuda::sim {

// Cached blocks never take the total far above the most that has been in use
// at once. Thread-safe.
class BlockCache {
 public:
  BlockCache() = default;
  ~BlockCache();
  BlockCache(const BlockCache&) = delete;
  BlockCache& operator=(const BlockCache&) = delete;

  // Page-aligned, or null if the system refuses. Untouched pages cost nothing.
  void* allocate(std::size_t size);
  // The same, but all zeros, in small pages, and never cached: for a block of
  // which little will be written.
  void* allocate_sparse(std::size_t size);
  // False if `data` is not one of ours.
  bool release(void* data);
  // Returns the cached blocks to the system, and forgets the peak.
  void clear();

  std::size_t cached_bytes();

  // For holding the cache still across a fork.
  void lock() {
    mutex_.lock();
  }
  void unlock() {
    mutex_.unlock();
  }

 private:
  // These need the lock. `take` returns the size of the range that it removes.
  void keep(char* start, std::size_t size);
  std::size_t take(char* start);
  void evict_down_to(std::size_t limit);

  std::mutex mutex_;
  std::unordered_map<void*, std::size_t> in_use_;
  std::unordered_map<void*, std::size_t> sparse_;
  std::map<char*, std::size_t> by_address_;
  std::set<std::pair<std::size_t, char*>> by_size_;
  std::size_t used_bytes_ = 0;
  std::size_t cached_bytes_ = 0;
  std::size_t peak_bytes_ = 0;
};

}  // namespace uncuda::sim
