#include "sim/pinned_memory.h"

#include <c10/core/CPUAllocator.h>

#include <array>
#include <bit>
#include <cstring>
#include <map>
#include <mutex>
#include <utility>

#include "sim/checking.h"
#include "sim/host_memory.h"
#include "sim/process_wide.h"
#include "sim/values.h"

namespace uncuda::sim {
namespace {

struct PinnedAllocator final : c10::Allocator {
  c10::DataPtr allocate(std::size_t size) override {
    c10::DataPtr memory =
        (skips_computing ? host_allocator() : c10::GetDefaultCPUAllocator())
            ->allocate(size);
    void* data = memory.get();
    if (data != nullptr) {
      const std::lock_guard lock(mutex);
      ranges.try_emplace(static_cast<char*>(data), size, std::move(memory));
      if (std::size_t& spare = cached_like(size); spare > 0) {
        --spare;
      } else {
        stats.blocks.increase(1);
        stats.bytes.increase(std::bit_ceil(size));
      }
      stats.active_blocks.increase(1);
      stats.active_bytes.increase(std::bit_ceil(size));
    }
    if (data != nullptr && is_checking) {
      check_settings.events->allocated({data, size, true});
    }
    return {data, data, release, c10::DeviceType::CPU};
  }

  void copy_data(void* to, const void* from, std::size_t size) const override {
    std::memcpy(to, from, size);
  }

  static PinnedAllocator& instance() {
    return process_wide<PinnedAllocator>();
  }

  static void release(void* data) {
    PinnedAllocator& self = instance();
    const std::lock_guard lock(self.mutex);
    if (const auto range = self.ranges.extract(static_cast<char*>(data))) {
      const std::size_t size = range.mapped().first;
      if (check_settings.events != nullptr) {
        check_settings.events->freed(data, size, {});
      }
      ++self.cached_like(size);
      self.stats.active_blocks.decrease(1);
      self.stats.active_bytes.decrease(std::bit_ceil(size));
    }
  }

  std::size_t& cached_like(std::size_t size) {
    return cached[std::bit_width(size - 1)];
  }

  std::mutex mutex;
  std::map<const char*, std::pair<std::size_t, c10::DataPtr>> ranges;
  // How many freed blocks CUDA would have kept, by power of two.
  std::array<std::size_t, 64> cached{};
  PinnedStats stats;
};

}  // namespace

c10::Allocator* pinned_allocator() {
  return &PinnedAllocator::instance();
}

bool is_pinned(const void* data) {
  auto& pinned = PinnedAllocator::instance();
  const auto* address = static_cast<const char*>(data);
  const std::lock_guard lock(pinned.mutex);
  auto range = pinned.ranges.upper_bound(address);
  if (range == pinned.ranges.begin()) {
    return false;
  }
  --range;
  return address < range->first + range->second.first;
}

PinnedStats pinned_stats() {
  auto& pinned = PinnedAllocator::instance();
  const std::lock_guard lock(pinned.mutex);
  return pinned.stats;
}

void reset_pinned_stats(bool peaks, bool totals) {
  auto& pinned = PinnedAllocator::instance();
  const std::lock_guard lock(pinned.mutex);
  auto& [blocks, bytes, active_blocks, active_bytes] = pinned.stats;
  for (Stat* stat : {&blocks, &bytes, &active_blocks, &active_bytes}) {
    if (peaks) {
      stat->reset_peak();
    }
    if (totals) {
      stat->reset_totals();
    }
  }
}

void empty_pinned_cache() {
  auto& pinned = PinnedAllocator::instance();
  const std::lock_guard lock(pinned.mutex);
  for (std::size_t power = 0; power < pinned.cached.size(); ++power) {
    const std::size_t count = std::exchange(pinned.cached[power], 0);
    pinned.stats.blocks.decrease(count);
    pinned.stats.bytes.decrease(count << power);
  }
}

}  // namespace uncuda::sim
