#include "sim/block_cache.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

namespace uncuda::sim {
namespace {

// Larger blocks take far longer to fill than to map, and may be mostly
// untouched.
constexpr std::size_t kLargestCached = std::size_t{1} << 30;

// Ranges are split and unmapped only at multiples of this, which must be whole
// pages. It is the same on kernels with pages of 4, 16 and 64 KiB, so that what
// is tested on one holds on the others.
std::size_t granule() {
  static const std::size_t size = std::max(sysconf(_SC_PAGESIZE), 1L << 16);
  return size;
}

char* map_pages(std::size_t size, [[maybe_unused]] bool is_sparse = false) {
  void* data = mmap(
      nullptr, size, PROT_READ | PROT_WRITE,
      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (data == MAP_FAILED) {
    return nullptr;
  }
#ifdef MADV_HUGEPAGE
  if (is_sparse || size <= kLargestCached) {
    madvise(data, size, is_sparse ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
  }
#endif
  return static_cast<char*>(data);
}

}  // namespace

BlockCache::~BlockCache() {
  evict_down_to(0);
}

void* BlockCache::allocate(std::size_t size) {
  size = (size + granule() - 1) / granule() * granule();
  const std::lock_guard lock(mutex_);
  char* data = nullptr;
  if (const auto fit = by_size_.lower_bound({size, nullptr});
      fit != by_size_.end()) {
    data = fit->second;
    if (const std::size_t found = take(data); found > size) {
      keep(data + size, found - size);
    }
  } else {
    const std::size_t needed = used_bytes_ + size;
    const std::size_t peak = std::max(peak_bytes_, needed);
    evict_down_to(peak + peak / 8 - needed);
    data = map_pages(size);
  }
  if (data != nullptr) {
    in_use_.emplace(data, size);
    used_bytes_ += size;
    peak_bytes_ = std::max(peak_bytes_, used_bytes_);
  }
  return data;
}

void* BlockCache::allocate_sparse(std::size_t size) {
  void* data = map_pages(size, true);
  if (data != nullptr) {
    const std::lock_guard lock(mutex_);
    sparse_.emplace(data, size);
  }
  return data;
}

bool BlockCache::release(void* data) {
  const std::lock_guard lock(mutex_);
  if (const auto block = sparse_.extract(data)) {
    munmap(data, block.mapped());
    return true;
  }
  const auto block = in_use_.extract(data);
  if (block.empty()) {
    return false;
  }
  auto* start = static_cast<char*>(data);
  std::size_t size = block.mapped();
  used_bytes_ -= size;
  if (size > kLargestCached) {
    munmap(start, size);
    peak_bytes_ = used_bytes_ + cached_bytes_;
    return true;
  }
  // Neighbours merge even if they were mapped apart: any range can be unmapped.
  if (by_address_.contains(start + size)) {
    size += take(start + size);
  }
  if (auto before = by_address_.lower_bound(start);
      before != by_address_.begin()) {
    if (--before; before->first + before->second == start) {
      start = before->first;
      size += take(start);
    }
  }
  keep(start, size);
  return true;
}

void BlockCache::keep(char* start, std::size_t size) {
  by_address_.emplace(start, size);
  by_size_.emplace(size, start);
  cached_bytes_ += size;
}

std::size_t BlockCache::take(char* start) {
  const std::size_t size = by_address_.extract(start).mapped();
  by_size_.erase({size, start});
  cached_bytes_ -= size;
  return size;
}

// The smallest ranges go first, as the least likely to serve again.
void BlockCache::evict_down_to(std::size_t limit) {
  while (cached_bytes_ > limit) {
    char* start = by_size_.begin()->second;
    munmap(start, take(start));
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
