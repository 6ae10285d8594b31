#include "sim/storage.h"

#include <c10/core/CachingDeviceAllocator.h>
#include <torch/version.h>

#include <cstring>

#include "sim/devices.h"
#include "sim/gpu_memory.h"
#include "sim/host_memory.h"

namespace uncuda::sim {
namespace {

struct Backing {
  c10::Storage host;
  Charge charge;
  ViewSlot slot{};
};

void release_backing(void* backing) {
  delete static_cast<Backing*>(backing);
}

c10::DataPtr point_to(std::unique_ptr<Backing> backing, c10::DeviceIndex at) {
  void* data = backing->host.mutable_data();
  return {data, backing.release(), release_backing, {kSim, at}};
}

c10::DataPtr allocate_on(c10::DeviceIndex device, std::size_t bytes) {
  Charge charge(device, bytes);
  const DeviceWork work({device});
  c10::Storage host(
      c10::Storage::use_byte_size_t(), static_cast<std::int64_t>(bytes),
      host_allocator(), true);
  return point_to(
      std::unique_ptr<Backing>(new Backing{std::move(host), std::move(charge)}),
      device);
}

c10::Storage storage_of(c10::DataPtr data, std::size_t bytes) {
  return {
      c10::Storage::use_byte_size_t(), bytes, std::move(data),
      device_allocator(), true};
}

// Null for memory that torch wrapped itself: blobs and slices.
Backing* backing_of(const c10::Storage& storage) {
  return storage.data_ptr().cast_context<Backing>(release_backing);
}

#if TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 9
// Serves torch.accelerator's memory functions.
struct AllocatorBase : c10::DeviceAllocator {
  bool initialized() override {
    return true;
  }
  void emptyCache(c10::MempoolId_t /*pool*/) override {
    empty_cache();
  }
  void recordStream(const c10::DataPtr& /*data*/, c10::Stream /*on*/) override {
  }
  // NOLINTNEXTLINE(modernize-use-override): early releases do not declare it.
  std::pair<std::size_t, std::size_t> getMemoryInfo(c10::DeviceIndex device) {
    const std::size_t total = card_capacity();
    const auto reserved = static_cast<std::size_t>(
        memory_stats(resolve_index(device)).reserved_bytes[0].current);
    return {total - std::min(total, reserved), total};
  }
  void resetAccumulatedStats(c10::DeviceIndex device) override {
    reset_totals(resolve_index(device));
  }
  void resetPeakStats(c10::DeviceIndex device) override {
    reset_peaks(resolve_index(device));
  }
  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(
      c10::DeviceIndex device) override {
    const MemoryStats ours = memory_stats(resolve_index(device));
    c10::CachingDeviceAllocator::DeviceStats theirs;
    const auto copy = [](const PoolStats& from, auto& to) {
      for (std::size_t pool = 0; pool < from.size(); ++pool) {
        to[pool].current = from[pool].current;
        to[pool].peak = from[pool].peak;
        to[pool].allocated = from[pool].allocated;
        to[pool].freed = from[pool].freed;
      }
    };
    copy(ours.allocation, theirs.allocation);
    copy(ours.segment, theirs.segment);
    copy(ours.allocated_bytes, theirs.allocated_bytes);
    copy(ours.allocated_bytes, theirs.active_bytes);
    copy(ours.reserved_bytes, theirs.reserved_bytes);
    copy(ours.requested_bytes, theirs.requested_bytes);
    return theirs;
  }
};
#else
using AllocatorBase = c10::Allocator;
#endif

struct SimAllocator final : AllocatorBase {
  c10::DataPtr allocate(std::size_t bytes) override {
    return allocate_on(resolve_index(-1), bytes);
  }
  void copy_data(void* to, const void* from, std::size_t size) const override {
    std::memcpy(to, from, size);
  }
};

}  // namespace

c10::Allocator* device_allocator() {
  static auto* const allocator = new SimAllocator;
  return allocator;
}

c10::Storage adopt_storage(c10::Storage host, c10::DeviceIndex device) {
  const std::size_t bytes = host.nbytes();
  // A tensor of efficient zeros has a size but no data.
  Charge charge(device, host.data() != nullptr ? bytes : 0);
  std::unique_ptr<Backing> backing(
      new Backing{std::move(host), std::move(charge)});
  return storage_of(point_to(std::move(backing), device), bytes);
}

c10::Storage host_storage(const c10::Storage& storage) {
  if (const Backing* backing = backing_of(storage)) {
    return backing->host;
  }
  const auto release = [](void* owner) {
    delete static_cast<c10::Storage*>(owner);
  };
  return {
      c10::Storage::use_byte_size_t(), storage.nbytes(),
      c10::DataPtr(
          storage.mutable_data(), new c10::Storage(storage), release,
          c10::DeviceType::CPU),
      host_allocator(), storage.resizable()};
}

ViewSlot* view_slot(const c10::Storage& storage) {
  Backing* backing = backing_of(storage);
  return backing != nullptr ? &backing->slot : nullptr;
}

void follow_host(const c10::Storage& storage, const c10::Storage& host) {
  const c10::DeviceIndex device = storage.device().index();
  if (host.data() != storage.data()) {
    Backing* old = backing_of(storage);
    std::unique_ptr<Backing> backing(
        new Backing{host, old != nullptr ? std::move(old->charge) : Charge()});
    storage.set_data_ptr_noswap(point_to(std::move(backing), device));
  }
  if (Backing* backing = backing_of(storage);
      backing != nullptr && host.nbytes() != storage.nbytes()) {
    const std::size_t bytes = host.nbytes();
    host.set_nbytes(std::min(bytes, storage.nbytes()));
    backing->charge = Charge(device, bytes);
    host.set_nbytes(bytes);
    storage.set_nbytes(bytes);
  }
}

void resize_storage(const c10::Storage& storage, std::size_t bytes) {
  TORCH_CHECK(
      storage.resizable(), "Trying to resize storage that is not resizable");
  c10::DataPtr data = allocate_on(storage.device().index(), bytes);
  if (const std::size_t kept = std::min(bytes, storage.nbytes());
      kept > 0 && storage.data() != nullptr) {
    std::memcpy(data.get(), storage.data(), kept);
  }
  storage.set_data_ptr_noswap(std::move(data));
  storage.set_nbytes(bytes);
}

}  // namespace uncuda::sim
