#include "sim/segment_memory.h"

#include <sys/mman.h>

#include <map>
#include <mutex>

#include "sim/checking.h"
#include "sim/process_wide.h"

namespace uncuda::sim {
namespace {

struct SegmentMemories {
  struct Entry {
    std::size_t size;
    std::shared_ptr<char> start;
  };
  std::mutex mutex;
  std::map<std::pair<c10::DeviceIndex, std::uint64_t>, Entry> by_address;
};

std::shared_ptr<char> ask_pool_allocator(
    int device, const AllocatorModel::Extent& segment) {
  void* stream = reinterpret_cast<void*>(segment.stream);
  is_in_pool_allocator = true;
  void* start = segment.allocator.allocate(segment.size, device, stream);
  is_in_pool_allocator = false;
  if (start == nullptr) {
    return nullptr;
  }
  return {static_cast<char*>(start), [device, segment, stream](char* memory) {
            is_in_pool_allocator = true;
            segment.allocator.free(memory, segment.size, device, stream);
            is_in_pool_allocator = false;
          }};
}

// The checks are told of it whole, since a graph uses blocks that are free.
std::shared_ptr<char> map_segment(int device, std::size_t size) {
  void* start = mmap(
      nullptr, size, PROT_READ | PROT_WRITE,
      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) {
    return nullptr;
  }
  check_settings.events->allocated(
      {.start = start, .bytes = size, .device = device});
  return {static_cast<char*>(start), [size](char* memory) {
            check_settings.events->freed(memory, size, {});
            munmap(memory, size);
          }};
}

}  // namespace

std::shared_ptr<char> memory_of(
    c10::DeviceIndex device, const AllocatorModel::Extent& segment) {
  auto& all = process_wide<SegmentMemories>();
  const std::pair key(device, segment.address);
  if (const std::lock_guard lock(all.mutex); all.by_address.contains(key)) {
    return all.by_address.at(key).start;
  }
  const std::shared_ptr<char> start = segment.allocator.allocate != nullptr
                                          ? ask_pool_allocator(device, segment)
                                          : map_segment(device, segment.size);
  if (start == nullptr) {
    return nullptr;
  }
  // Another thread may have been quicker.
  const std::lock_guard lock(all.mutex);
  return all.by_address.insert({key, {segment.size, start}})
      .first->second.start;
}

void drop_segment(c10::DeviceIndex device, std::uint64_t address) {
  auto& all = process_wide<SegmentMemories>();
  std::unique_lock lock(all.mutex);
  const auto dropped = all.by_address.extract({device, address});
  lock.unlock();
}

std::uint64_t real_address(c10::DeviceIndex device, std::uint64_t address) {
  auto& all = process_wide<SegmentMemories>();
  const std::lock_guard lock(all.mutex);
  const auto after = all.by_address.upper_bound({device, address});
  if (after == all.by_address.begin()) {
    return address;
  }
  const auto& [key, entry] = *std::prev(after);
  const std::uint64_t offset = address - key.second;
  return key.first == device && offset < entry.size
             ? reinterpret_cast<std::uintptr_t>(entry.start.get()) + offset
             : address;
}

}  // namespace uncuda::sim
