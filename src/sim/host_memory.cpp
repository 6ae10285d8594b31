#include "sim/host_memory.h"

#include <c10/core/CPUAllocator.h>
#include <pthread.h>
#include <unistd.h>

#include <cstring>
#include <map>
#include <mutex>
#include <utility>

#include "sim/block_cache.h"
#include "sim/gpu_memory.h"

namespace uncuda::sim {
namespace {

// Smaller blocks are reused well by the C library.
constexpr std::size_t kLarge = std::size_t{256} << 10;
constexpr std::size_t kHuge = 1024 * kMiB;

thread_local DeviceWork::Purpose purpose;

// Never destroyed: tensors are still released during exit.
BlockCache* const blocks = new BlockCache;

struct CopyingAllocator : c10::Allocator {
  void copy_data(void* to, const void* from, std::size_t size) const override {
    std::memcpy(to, from, size);
  }
};

c10::Allocator* const torchs_allocator = c10::GetCPUAllocator();

// oneDNN frees through the raw interface, so one function must serve all
// blocks.
void release(void* data) {
  if (!blocks->release(data)) {
    torchs_allocator->raw_deallocate(data);
  }
}

struct HostAllocator final : CopyingAllocator {
  c10::DataPtr allocate(std::size_t size) override {
    if (size < kLarge || purpose.device < 0) {
      return torchs_allocator->allocate(size);
    }
    // Results are charged once they exist. One that can never fit must be
    // refused now, before computing it exhausts the host.
    if (size >= kHuge && size > card_capacity() &&
        (!purpose.has_large_scratch || size > physical_memory())) {
      const Charge refused(purpose.device, size);
    }
    void* data = blocks->allocate(size);
    TORCH_CHECK_WITH(
        OutOfMemoryError, data != nullptr,
        "CUDA out of memory. The host cannot provide ", size,
        " bytes for uncuda's virtual GPU, although the card has room.");
    return {data, data, release, c10::DeviceType::CPU};
  }

  c10::DeleterFnPtr raw_deleter() const override {
    return release;
  }

  static std::size_t physical_memory() {
    return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  }
};

struct PinnedAllocator final : CopyingAllocator {
  c10::DataPtr allocate(std::size_t size) override {
    c10::DataPtr memory = c10::GetDefaultCPUAllocator()->allocate(size);
    void* data = memory.get();
    if (data != nullptr) {
      const std::lock_guard lock(mutex);
      ranges.try_emplace(static_cast<char*>(data), size, std::move(memory));
    }
    return {data, data, release, c10::DeviceType::CPU};
  }

  static PinnedAllocator& instance() {
    static auto* const allocator = new PinnedAllocator;
    return *allocator;
  }

  static void release(void* data) {
    const std::lock_guard lock(instance().mutex);
    instance().ranges.erase(static_cast<char*>(data));
  }

  std::mutex mutex;
  std::map<const char*, std::pair<std::size_t, c10::DataPtr>> ranges;
};

}  // namespace

DeviceWork::DeviceWork(Purpose inner) : outer_(std::exchange(purpose, inner)) {}

DeviceWork::~DeviceWork() {
  purpose = outer_;
}

c10::Allocator* host_allocator() {
  static auto* const allocator = new HostAllocator;
  return allocator;
}

void install_host_allocator() {
  c10::SetCPUAllocator(host_allocator());
  pthread_atfork(
      [] { blocks->lock(); }, [] { blocks->unlock(); },
      [] { blocks->unlock(); });
}

void release_host_cache() {
  blocks->clear();
}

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

}  // namespace uncuda::sim
