#include "sim/host_memory.h"

#include <c10/core/CPUAllocator.h>
#include <sys/mman.h>

#include <cstring>
#include <map>
#include <mutex>
#include <utility>

#include "sim/card.h"

namespace uncuda::sim {
namespace {

constexpr std::size_t kHuge = 1024 * kMiB;

thread_local c10::DeviceIndex working_for = -1;

struct Mapping {
  void* data;
  std::size_t size;
};

// Pages cost nothing until they are touched, so the card may exceed the host.
c10::DataPtr map_lazily(std::size_t size) {
  void* data = mmap(
      nullptr, size, PROT_READ | PROT_WRITE,
      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  TORCH_CHECK_WITH(
      OutOfMemoryError, data != MAP_FAILED,
      "CUDA out of memory. The host cannot provide ", size,
      " bytes for uncuda's virtual GPU, although the card has room.");
  const auto release = [](void* context) {
    const std::unique_ptr<Mapping> mapping(static_cast<Mapping*>(context));
    munmap(mapping->data, mapping->size);
  };
  return {data, new Mapping{data, size}, release, c10::DeviceType::CPU};
}

struct CopyingAllocator : c10::Allocator {
  void copy_data(void* to, const void* from, std::size_t size) const override {
    std::memcpy(to, from, size);
  }
};

struct HostAllocator final : CopyingAllocator {
  c10::DataPtr allocate(std::size_t size) override {
    if (working_for < 0 || size < kHuge) {
      return torchs->allocate(size);
    }
    // Results are charged once they exist. One that can never fit must be
    // refused now, before computing it exhausts the host.
    if (size > card_capacity()) {
      const Charge refused(working_for, size);
    }
    return map_lazily(size);
  }

  // oneDNN allocates through the raw interface, which has no room for context.
  c10::DeleterFnPtr raw_deleter() const override {
    return torchs->raw_deleter();
  }

  c10::Allocator* torchs = c10::GetCPUAllocator();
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

DeviceWork::DeviceWork(c10::DeviceIndex device)
    : outer_(std::exchange(working_for, device)) {}

DeviceWork::~DeviceWork() {
  working_for = outer_;
}

c10::Allocator* host_allocator() {
  static auto* const allocator = new HostAllocator;
  return allocator;
}

void use_host_allocator(bool on) {
  auto* ours = static_cast<HostAllocator*>(host_allocator());
  c10::SetCPUAllocator(on ? ours : ours->torchs);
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
