#include "sim/host_memory.h"

#include <c10/core/CPUAllocator.h>
#include <pthread.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <utility>

#include "sim/block_cache.h"
#include "sim/checking.h"
#include "sim/devices.h"
#include "sim/gpu_memory.h"
#include "sim/host_watch.h"
#include "sim/values.h"

namespace uncuda::sim {
namespace {

// Smaller blocks are reused well by the C library.
constexpr std::size_t kLarge = std::size_t{256} << 10;
constexpr std::size_t kHuge = 1024 * kMiB;

// Without computing, a larger block is mapped, so that it need not be cleared.
constexpr std::size_t kLargestCleared = std::size_t{32} << 10;

thread_local DeviceWork::Purpose purpose;
thread_local std::size_t allocation_limit = SIZE_MAX;
thread_local bool exceeded_limit = false;

// Never destroyed: tensors are still released during exit.
BlockCache* const blocks = new BlockCache;

c10::Allocator* const torchs_allocator = c10::GetCPUAllocator();

// On a GPU a tensor is rounded up, and lies in a segment of 2 MiB or more. So a
// kernel that strays a little from it seldom does harm, and real ones do.
constexpr std::size_t kRounding = 512;
// A block's worth of floats.
constexpr std::size_t kMargin = 4096;

// A small block's data lies half way between multiples of `kRounding`, and this
// at the multiple before. So any pointer can be tested without leaving its
// page.
struct Label {
  static Label* of(void* data) {
    const auto address = reinterpret_cast<std::uintptr_t>(data);
    if (address % kRounding != kRounding / 2) {
      return nullptr;
    }
    auto* label = reinterpret_cast<Label*>(address - (kRounding / 2));
    return label->seal == label->proper_seal() ? label : nullptr;
  }

  std::uintptr_t proper_seal() const {
    return (reinterpret_cast<std::uintptr_t>(allocated) * 0x9E3779B97F4A7C15) ^
           reinterpret_cast<std::uintptr_t>(this);
  }

  void* allocated;
  // Or the store before `free` would be optimised away.
  volatile std::uintptr_t seal;
};

void* allocate_small(std::size_t size) {
  // Many tiny tensors would take much memory, so it waits for such kernels.
  const bool has_margin =
      take_launch_error.load(std::memory_order_relaxed) != nullptr ||
      sanitizer() != nullptr;
  const auto rounded = [](std::size_t bytes) {
    return (bytes + kRounding - 1) / kRounding * kRounding;
  };
  void* allocated = std::malloc(
      kRounding + (kRounding / 2) + rounded(size) + (has_margin ? kMargin : 0));
  if (allocated == nullptr) {
    return nullptr;
  }
  auto* label = reinterpret_cast<Label*>(
      rounded(reinterpret_cast<std::uintptr_t>(allocated)));
  label->allocated = allocated;
  label->seal = label->proper_seal();
  return reinterpret_cast<char*>(label) + (kRounding / 2);
}

// One whose label a kernel has overwritten is leaked.
bool release_small(void* data) {
  Label* label = Label::of(data);
  if (label != nullptr) {
    label->seal = ~label->seal;
    std::free(label->allocated);
  }
  return label != nullptr;
}

void* allocate_large(std::size_t size, bool is_sparse) {
  size += 2 * kMargin;
  void* start =
      is_sparse ? blocks->allocate_sparse(size) : blocks->allocate(size);
  return start != nullptr ? static_cast<char*>(start) + kMargin : nullptr;
}

// oneDNN frees through the raw interface, so one function must serve all
// blocks.
void release(void* data) {
  if (data != nullptr && !release_small(data) &&
      !blocks->release(static_cast<char*>(data) - kMargin)) {
    torchs_allocator->raw_deallocate(data);
  }
}

c10::DataPtr own_block(
    void* data, std::size_t size, c10::DeleterFnPtr deleter = release) {
  TORCH_CHECK_WITH(
      OutOfMemoryError, data != nullptr,
      purpose.device >= 0 ? "CUDA out of memory. " : "",
      "The host cannot provide ", size, " bytes for uncuda's virtual GPU",
      skips_computing ? ", even as addresses alone; lift `ulimit -v`."
                      : ", although the card has room. To learn whether the "
                        "program fits, add --no-compute.");
  return {data, data, deleter, c10::DeviceType::CPU};
}

// torch's allocator would show the device's memory as the host's in a profile.
c10::DataPtr allocate_plainly(std::size_t size) {
  if (purpose.device < 0 || size == 0) {
    return torchs_allocator->allocate(size);
  }
  return own_block(
      allocate_small(size), size, [](void* data) { release_small(data); });
}

// All zeros, so that what reads a skipped result gets valid indices.
c10::DataPtr allocate_without_computing(std::size_t size) {
  if (size > allocation_limit) {
    exceeded_limit = true;
    throw std::bad_alloc();
  }
  if (size > kLargestCleared) {
    return own_block(allocate_large(size, true), size);
  }
  c10::DataPtr data = allocate_plainly(size);
  if (size > 0) {
    std::memset(data.get(), 0, size);
  }
  return data;
}

struct HostAllocator final : c10::Allocator {
  c10::DataPtr allocate(std::size_t size) override {
    const bool skips = skips_computing.load(std::memory_order_relaxed);
    if (size < kLarge) {
      return skips ? allocate_without_computing(size) : allocate_plainly(size);
    }
    note_host_allocation(size);
    // Results are charged once they exist. One that can never fit must be
    // refused now, before computing it exhausts the host.
    if (size >= kHuge && purpose.device >= 0 && size <= allocation_limit &&
        !can_ever_fit(size) &&
        (!purpose.has_large_scratch || size > physical_memory())) {
      const Charge refused(purpose.device, size);
    }
    if (skips) {
      return allocate_without_computing(size);
    }
    return purpose.device < 0 ? torchs_allocator->allocate(size)
                              : own_block(allocate_large(size, false), size);
  }

  void copy_data(void* to, const void* from, std::size_t size) const override {
    std::memcpy(to, from, size);
  }

  c10::DeleterFnPtr raw_deleter() const override {
    return release;
  }

  static std::size_t physical_memory() {
    return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  }
};

}  // namespace

DeviceWork::DeviceWork(Purpose inner) : outer_(std::exchange(purpose, inner)) {}

DeviceWork::~DeviceWork() {
  purpose = outer_;
}

AllocationLimit::AllocationLimit(std::size_t bytes) {
  allocation_limit = bytes;
  exceeded_limit = false;
}

AllocationLimit::~AllocationLimit() {
  allocation_limit = SIZE_MAX;
}

bool AllocationLimit::was_exceeded() {
  return exceeded_limit;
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

}  // namespace uncuda::sim
