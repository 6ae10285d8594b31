#include "sim/block_cache.h"

#include <sys/mman.h>

#include <algorithm>

namespace uncuda::sim {
namespace {

constexpr std::size_t kPage = 4096;
// Larger blocks take far longer to fill than to map, and may be mostly
// untouched.
constexpr std::size_t kLargestCached = std::size_t{1} << 30;

}  // namespace

BlockCache::~BlockCache() {
  evict_down_to(0);
}

void* BlockCache::allocate(std::size_t size) {
  size = (size + kPage - 1) / kPage * kPage;
  const std::lock_guard lock(mutex_);
  void* data = obtain(size);
  if (data != nullptr) {
    in_use_.emplace(data, size);
    used_bytes_ += size;
    peak_bytes_ = std::max(peak_bytes_, used_bytes_);
  }
  return data;
}

void* BlockCache::obtain(std::size_t& size) {
  if (const auto fit = cached_.lower_bound(size);
      fit != cached_.end() && fit->first <= size + size / 8) {
    // Of equal blocks, the last one freed is the likeliest to be in the CPU's
    // cache.
    const auto newest = std::prev(cached_.upper_bound(fit->first));
    void* data = newest->second.data;
    size = newest->first;
    cached_bytes_ -= size;
    cached_.erase(newest);
    return data;
  }
  const std::size_t needed = used_bytes_ + size;
  const std::size_t peak = std::max(peak_bytes_, needed);
  evict_down_to(peak + peak / 8 - needed);
  void* data = mmap(
      nullptr, size, PROT_READ | PROT_WRITE,
      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return data == MAP_FAILED ? nullptr : data;
}

bool BlockCache::release(void* data) {
  const std::lock_guard lock(mutex_);
  const auto block = in_use_.extract(data);
  if (block.empty()) {
    return false;
  }
  const std::size_t size = block.mapped();
  used_bytes_ -= size;
  if (size > kLargestCached) {
    munmap(data, size);
    peak_bytes_ = used_bytes_ + cached_bytes_;
  } else {
    cached_.emplace(size, Cached{data, ++clock_});
    cached_bytes_ += size;
  }
  return true;
}

void BlockCache::evict_down_to(std::size_t limit) {
  while (cached_bytes_ > limit) {
    const auto oldest = std::ranges::min_element(
        cached_, {}, [](const auto& entry) { return entry.second.age; });
    munmap(oldest->second.data, oldest->first);
    cached_bytes_ -= oldest->first;
    cached_.erase(oldest);
  }
}

void BlockCache::clear() {
  const std::lock_guard lock(mutex_);
  evict_down_to(0);
  peak_bytes_ = used_bytes_;
}

std::size_t BlockCache::cached_bytes() {
  const std::lock_guard lock(mutex_);
  return cached_bytes_;
}

}  // namespace uncuda::sim
