#include "sim/storage.h"

#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/impl/COW.h>
#include <pthread.h>
#include <torch/version.h>

#include <cstring>
#include <map>
#include <mutex>

#include "sim/checking.h"
#include "sim/devices.h"
#include "sim/gpu_memory.h"
#include "sim/host_memory.h"
#include "sim/sanitizing.h"
#include "sim/values.h"

namespace uncuda::sim {
namespace {

// How many forks lie between the first process and this one.
int fork_depth = 0;

// False for memory that is shared between processes, or borrowed.
bool owns_its_data(const c10::Storage& host) {
  return host.data_ptr().get_context() == host.data();
}

void release_place(void* place) {
  delete static_cast<std::shared_ptr<char>*>(place);
}

bool is_placed(const c10::Storage& host) {
  return host.data_ptr().get_deleter() == release_place;
}

c10::DataPtr pointer_to_place(const std::shared_ptr<char>& place) {
  return {place.get(), new std::shared_ptr(place), release_place, at::kCPU};
}

// Moves the data to its block's place, if it is to have one.
void move_into_place(
    const c10::Storage& host, const Charge& charge, Placing reason,
    bool has_values = true) {
  if (skips_computing || !owns_its_data(host)) {
    return;
  }
  if (const auto place = charge.place(reason)) {
    std::memcpy(place.get(), host.data(), has_values ? host.nbytes() : 0);
    host.set_data_ptr_noswap(pointer_to_place(place));
  }
}

struct Backing {
  Backing(c10::Storage host, Charge charge)
      : host(std::move(host)), charge(std::move(charge)) {}
  Backing(const Backing&) = delete;
  Backing& operator=(const Backing&) = delete;
  ~Backing() {
    if (announced.start == nullptr) {
      return;
    }
    slot.view.reset();
    checks::Keeper keeper;
    if (check_settings.sanitizes && host.use_count() == 1 &&
        host.data() == announced.start && owns_its_data(host)) {
      keeper = {
          [](void* kept) { delete static_cast<c10::Storage*>(kept); },
          new (std::nothrow) c10::Storage(std::move(host))};
    }
    check_settings.events->freed(announced.start, announced.bytes, keeper);
  }

  // Tells the checks, in place of what they were last told.
  void announce(c10::DeviceIndex device, bool is_unset) {
    if (!is_checking.load(std::memory_order_relaxed)) [[likely]] {
      return;
    }
    if (announced.start != nullptr) {
      check_settings.events->freed(announced.start, announced.bytes, {});
    }
    announced = {
        host.nbytes() != 0 && !is_placed(host) ? host.mutable_data() : nullptr,
        host.nbytes(),
        false,
        is_unset,
        check_settings.sanitizes ? charge.address() : 0,
        device};
    if (announced.start != nullptr) {
      check_settings.events->allocated(announced);
    }
  }

  c10::Storage host;
  Charge charge;
  ViewSlot slot{};
  int made_at_depth = fork_depth;
  checks::Allocation announced{};
};

void release_backing(void* backing) {
  delete static_cast<Backing*>(backing);
}

// Copy-on-write wants a deleter that is given the data itself, so the backings
// of such storages are looked up by that.
struct BackingsByData {
  std::mutex mutex;
  std::map<const void*, Backing*> backings;
};
// Never destroyed: tensors are still released during exit.
BackingsByData* const by_data = new BackingsByData;

void release_by_data(void* data) {
  std::unique_lock lock(by_data->mutex);
  const auto entry = by_data->backings.extract(data);
  lock.unlock();
  release_backing(entry.mapped());
}

bool is_copy_on_write(const c10::Storage& storage) {
  return c10::impl::cow::is_cow_data_ptr(storage.data_ptr());
}

c10::DataPtr point_to(
    std::unique_ptr<Backing> backing, c10::DeviceIndex at,
    bool is_unset = false) {
  backing->announce(at, is_unset);
  // With an entry, it is found when a skipped kernel is given its address.
  if (skips_computing.load(std::memory_order_relaxed)) [[unlikely]] {
    set_values(backing->host, values_of(backing->host));
  }
  void* data = backing->host.mutable_data();
  return {data, backing.release(), release_backing, {kSim, at}};
}

c10::DataPtr allocate_on(c10::DeviceIndex device, std::size_t bytes) {
  check_allocation();
  Charge charge(device, bytes);
  const DeviceWork work({device});
  c10::Storage host(
      c10::Storage::use_byte_size_t(), static_cast<std::int64_t>(bytes),
      host_allocator(), true);
  if (places_new_blocks.load(std::memory_order_relaxed)) [[unlikely]] {
    move_into_place(host, charge, Placing::kAsMade, false);
  }
  charge.announce(host.mutable_data());
  return point_to(
      std::make_unique<Backing>(std::move(host), std::move(charge)), device,
      true);
}

c10::Storage storage_of(c10::DataPtr data, std::size_t bytes) {
  return {
      c10::Storage::use_byte_size_t(), bytes, std::move(data),
      device_allocator(), true};
}

// Null for memory that torch wrapped itself: blobs, slices and copy-on-write.
Backing* backing_of(const c10::Storage& storage) {
  const c10::DataPtr& data = storage.data_ptr();
  if (data.get_deleter() == release_by_data) [[unlikely]] {
    const std::lock_guard lock(by_data->mutex);
    return by_data->backings.at(data.get());
  }
  return data.cast_context<Backing>(release_backing);
}

// `host` must not be the backing's own member, which this may destroy.
void follow_move(const c10::Storage& storage, const c10::Storage& host) {
  if (host.data() != storage.data()) {
    Backing* old = backing_of(storage);
    auto backing = std::make_unique<Backing>(
        host, old != nullptr ? std::move(old->charge) : Charge());
    storage.set_data_ptr_noswap(
        point_to(std::move(backing), storage.device().index()));
  }
}

#if TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 9
// Serves torch.accelerator's memory functions.
struct AllocatorBase : c10::DeviceAllocator {
  bool initialized() override {
    return true;
  }
  void emptyCache(c10::MempoolId_t pool) override {
    empty_cache(PoolId(pool));
  }
  void recordStream(const c10::DataPtr& data, c10::Stream /*on*/) override {
    note_loan(data.get());
  }
  // NOLINTNEXTLINE(modernize-use-override): early releases do not declare it.
  std::pair<std::size_t, std::size_t> getMemoryInfo(c10::DeviceIndex device) {
    const std::size_t total = card_capacity();
    return {total - std::min(total, card_use(resolve_index(device))), total};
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
  // -1 for whichever is current.
  c10::DeviceIndex fixed_device = -1;

  c10::DataPtr allocate(std::size_t bytes) override {
    return allocate_on(resolve_index(fixed_device), bytes);
  }
  void copy_data(void* to, const void* from, std::size_t size) const override {
    std::memcpy(to, from, size);
  }
};

c10::Allocator* allocator_for(c10::DeviceIndex device) {
  static auto* const allocators = [] {
    auto* all = new SimAllocator[kMaxDevices];
    for (c10::DeviceIndex index = 0; index < kMaxDevices; ++index) {
      all[index].fixed_device = index;
    }
    return all;
  }();
  return &allocators[device];
}

}  // namespace

c10::Allocator* device_allocator() {
  static auto* const allocator = new SimAllocator;
  return allocator;
}

c10::Storage adopt_storage(c10::Storage host, c10::DeviceIndex device) {
  const std::size_t bytes = host.nbytes();
  check_allocation();
  // A tensor of efficient zeros has a size but no data.
  Charge charge(device, host.data() != nullptr ? bytes : 0);
  if (places_new_blocks.load(std::memory_order_relaxed)) [[unlikely]] {
    move_into_place(host, charge, Placing::kAsMade);
  }
  charge.announce(const_cast<void*>(host.data()));
  auto backing = std::make_unique<Backing>(std::move(host), std::move(charge));
  return storage_of(point_to(std::move(backing), device), bytes);
}

c10::Storage host_storage(const c10::Storage& storage) {
  if (const Backing* backing = backing_of(storage)) {
    return backing->host;
  }
  // This gives a copy-on-write storage its own data.
  void* data = storage.mutable_data();
  const Backing* backing = backing_of(storage);
  return backing != nullptr
             ? backing->host
             : borrowing_storage(
                   storage, data, storage.nbytes(), storage.resizable());
}

c10::Storage host_storage_for_reading(const c10::Storage& storage) {
  if (!is_copy_on_write(storage)) {
    return host_storage(storage);
  }
  return borrowing_storage(
      storage, const_cast<void*>(storage.data()), storage.nbytes(), false);
}

c10::Storage borrowing_storage(
    const c10::Storage& owner, void* data, std::size_t bytes, bool resizable) {
  const auto release = [](void* kept) {
    delete static_cast<c10::Storage*>(kept);
  };
  return {
      c10::Storage::use_byte_size_t(), bytes,
      c10::DataPtr(
          data, new c10::Storage(owner), release, c10::DeviceType::CPU),
      host_allocator(), resizable};
}

bool allow_copy_on_write(const c10::Storage& storage) {
  writes_need_care = true;
  Backing* backing = backing_of(storage);
  if (backing == nullptr || !owns_its_data(backing->host) ||
      storage.data() == nullptr) {
    return is_copy_on_write(storage);
  }
  // Or the copy would be made on the device that is current by then.
  storage.unsafeGetStorageImpl()->set_allocator(
      allocator_for(storage.device().index()));
  c10::DataPtr& pointer = storage.mutable_data_ptr();
  if (pointer.get_deleter() == release_by_data) {
    return true;
  }
  void* data = pointer.get();
  const std::lock_guard lock(by_data->mutex);
  if (!by_data->backings.emplace(data, backing).second) {
    return false;
  }
  pointer.release_context();
  pointer = {data, data, release_by_data, pointer.device()};
  return true;
}

void prepare_write(const c10::Storage& storage) {
  const c10::Storage host = host_storage(storage);
  const Backing* backing = backing_of(storage);
  if (backing != nullptr && backing->made_at_depth != fork_depth &&
      host.nbytes() > 0 && owns_its_data(host)) {
    TORCH_WARN_ONCE(
        "A forked process is writing to a GPU tensor that it inherited, and "
        "its parent will not see the change. Call share_memory_() before the "
        "fork. On a real GPU this is an error; use the 'spawn' start method.");
  }
}

void watch_for_forks() {
  pthread_atfork(
      [] { by_data->mutex.lock(); }, [] { by_data->mutex.unlock(); },
      [] {
        by_data->mutex.unlock();
        ++fork_depth;
        writes_need_care = true;
      });
}

ViewSlot* view_slot(const c10::Storage& storage) {
  Backing* backing = backing_of(storage);
  return backing != nullptr ? &backing->slot : nullptr;
}

BlockId block_of(const c10::Storage& storage) {
  const Backing* backing = backing_of(storage);
  return backing != nullptr ? backing->charge.id() : 0;
}

c10::Storage graph_memory_of(const c10::Storage& storage, bool is_result) {
  const Backing* backing = backing_of(storage);
  if (backing == nullptr || !(is_result || is_placed(backing->host))) {
    return {};
  }
  const c10::Storage host = backing->host;
  move_into_place(host, backing->charge, Placing::kForGraph);
  const auto place = backing->charge.place(Placing::kForGraph);
  follow_move(storage, host);
  if (place == nullptr || place.get() != host.data()) {
    return {};
  }
  const c10::Storage same(
      c10::Storage::use_byte_size_t(), host.nbytes(), pointer_to_place(place),
      host_allocator(), true);
  return storage_of(
      point_to(
          std::make_unique<Backing>(same, Charge()), storage.device().index()),
      host.nbytes());
}

void follow_host(const c10::Storage& storage, const c10::Storage& host) {
  const c10::DeviceIndex device = storage.device().index();
  follow_move(storage, host);
  if (Backing* backing = backing_of(storage);
      backing != nullptr && host.nbytes() != storage.nbytes()) {
    const std::size_t bytes = host.nbytes();
    host.set_nbytes(std::min(bytes, storage.nbytes()));
    backing->charge = Charge(device, bytes);
    backing->charge.announce(host.mutable_data());
    host.set_nbytes(bytes);
    storage.set_nbytes(bytes);
    backing->announce(device, false);
    if (places_new_blocks.load(std::memory_order_relaxed)) [[unlikely]] {
      move_into_place(host, backing->charge, Placing::kAsMade);
      follow_move(storage, host);
    }
  }
}

void resize_storage(const c10::Storage& storage, std::size_t bytes) {
  TORCH_CHECK(
      storage.resizable(), "Trying to resize storage that is not resizable");
  c10::DataPtr data = allocate_on(storage.device().index(), bytes);
  const std::size_t kept = std::min(bytes, storage.nbytes());
  const Values values = skips_computing && kept > 0
                            ? values_of(host_storage_for_reading(storage))
                            : Values{};
  if (kept > 0 && storage.data() != nullptr && values.in_memory) {
    std::memcpy(data.get(), storage.data(), kept);
  }
  storage.set_data_ptr(std::move(data));
  storage.set_nbytes(bytes);
  if (values.trust != Trust::kKnown) {
    set_values(host_storage(storage), values);
  }
}

}  // namespace uncuda::sim
