#include "sim/gpu_memory.h"

#include <c10/util/Exception.h>
#include <pthread.h>

#include <atomic>
#include <cstdio>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <tuple>

#include "sim/devices.h"

namespace torch::autograd {
// From torch/csrc/autograd/graph_task.h, which is slow to compile.
int get_current_graph_task_id();
}  // namespace torch::autograd

namespace uncuda::sim {
namespace {

// Device, stream, cuBLAS handle, and whether it is cuBLASLt's.
using WorkspaceKey = std::tuple<c10::DeviceIndex, c10::StreamId, int, bool>;

// Taken twice per tensor and held for nanoseconds, so a mutex would cost more
// than the work that it guards.
class SpinLock {
 public:
  void lock() {
    while (held_.exchange(true, std::memory_order_acquire)) {
      std::this_thread::yield();
    }
  }
  void unlock() {
    held_.store(false, std::memory_order_release);
  }

 private:
  std::atomic<bool> held_{false};
};

struct Cards {
  SpinLock mutex;
  CardSpec spec;
  std::array<AllocatorModel, kMaxDevices> models;
  std::map<WorkspaceKey, Charge> workspaces;
  std::set<int> handles_in_use;
  std::atomic<const MemoryObserver*> observer{nullptr};
};

// Never destroyed: tensors are still released during exit.
Cards& cards() {
  static Cards* const instance = [] {
    const auto unlock = [] { cards().mutex.unlock(); };
    pthread_atfork([] { cards().mutex.lock(); }, unlock, unlock);
    return new Cards;
  }();
  return *instance;
}

// torch lends each thread a cuBLAS handle, and takes it back when it ends.
struct BlasHandle {
  BlasHandle() {
    const std::lock_guard lock(cards().mutex);
    while (!cards().handles_in_use.insert(id).second) {
      ++id;
    }
  }
  ~BlasHandle() {
    const std::lock_guard lock(cards().mutex);
    cards().handles_in_use.erase(id);
  }
  int id = 0;
};

int blas_handle() {
  // On a card the backward pass has a thread, and so a handle, of its own.
  if (torch::autograd::get_current_graph_task_id() != -1) {
    return -1;
  }
  thread_local const BlasHandle handle;
  return handle.id;
}

// Needs the lock.
void notify(
    c10::DeviceIndex device, std::uint32_t site, std::int64_t change,
    std::int64_t refused) {
  if (const MemoryObserver* observer = cards().observer) {
    const MemoryStats& stats = cards().models[device].stats();
    const MemoryEvent event{
        device,
        site,
        change,
        refused,
        stats.allocated_bytes[0].current,
        stats.reserved_bytes[0].current};
    observer->record(&event);
  }
}

std::string in_units(std::size_t bytes) {
  const bool gib = bytes >= 1024 * kMiB;
  std::array<char, 40> text{};
  std::snprintf(
      text.data(), text.size(), "%.2f %s",
      static_cast<double>(bytes) / kMiB / (gib ? 1024 : 1),
      gib ? "GiB" : "MiB");
  return text.data();
}

// Needs the lock. Programs match the first words to recognise the error.
[[noreturn]] void refuse(c10::DeviceIndex device, std::size_t bytes) {
  const MemoryStats& stats = cards().models[device].stats();
  const auto allocated = static_cast<size_t>(stats.allocated_bytes[0].current);
  const auto reserved = static_cast<size_t>(stats.reserved_bytes[0].current);
  const std::size_t capacity = cards().spec.capacity;
  C10_THROW_ERROR(
      OutOfMemoryError,
      c10::str(
          "CUDA out of memory. Tried to allocate ", in_units(bytes), ". GPU ",
          static_cast<int>(device), " has a total capacity of ",
          in_units(capacity), " of which ",
          in_units(capacity - std::min(capacity, reserved)),
          " is free. PyTorch has allocated ", in_units(allocated), ", and ",
          in_units(reserved - allocated),
          " is reserved but unallocated. This is uncuda's virtual GPU; --gpu "
          "and --gpu-memory set its size."));
}

void use_workspace(c10::DeviceIndex device, bool lt) {
  const WorkspaceKey key{device, current_stream(device), blas_handle(), lt};
  std::unique_lock lock(cards().mutex);
  const CardSpec& spec = cards().spec;
  const std::size_t size = lt ? spec.blas_lt_workspace : spec.blas_workspace;
  const bool keep = spec.keeps_workspaces;
  if (size == 0 || cards().workspaces.contains(key)) {
    return;
  }
  lock.unlock();
  Charge workspace(device, size);
  if (keep) {
    const std::lock_guard keeping(cards().mutex);
    cards().workspaces.try_emplace(key, std::move(workspace));
  }
}

}  // namespace

Charge::Charge(c10::DeviceIndex device, std::size_t bytes) : device_(device) {
  if (bytes == 0) {
    return;
  }
  Cards& all = cards();
  if (const MemoryObserver* observer = all.observer) {
    site_ = observer->current_site();
  }
  const std::lock_guard lock(all.mutex);
  block_ = all.models[device].allocate(bytes, current_stream(device));
  if (block_ == nullptr) {
    notify(device, site_, 0, static_cast<std::int64_t>(bytes));
    refuse(device, bytes);
  }
  notify(device, site_, static_cast<std::int64_t>(block_->size), 0);
}

Charge::Charge(Charge&& other) noexcept {
  *this = std::move(other);
}

// The old block is released along with `other`.
Charge& Charge::operator=(Charge&& other) noexcept {
  std::swap(block_, other.block_);
  std::swap(site_, other.site_);
  std::swap(device_, other.device_);
  return *this;
}

// NOLINTNEXTLINE(bugprone-exception-escape): only if the host is exhausted.
Charge::~Charge() {
  if (block_ != nullptr) {
    Cards& all = cards();
    const std::lock_guard lock(all.mutex);
    const auto size = static_cast<std::int64_t>(block_->size);
    all.models[device_].free(block_);
    notify(device_, site_, -size, 0);
  }
}

void configure_cards(const CardSpec& spec) {
  std::unique_lock lock(cards().mutex);
  auto workspaces = std::exchange(cards().workspaces, {});
  lock.unlock();
  workspaces.clear();
  lock.lock();
  cards().spec = spec;
  for (AllocatorModel& model : cards().models) {
    model.empty_cache();
    model.reset_peaks();
    model.reset_totals();
    model.configure(spec.capacity, spec.allocator);
  }
}

std::size_t card_capacity() {
  const std::lock_guard lock(cards().mutex);
  return cards().spec.capacity;
}

void set_memory_fraction(c10::DeviceIndex device, double fraction) {
  const std::lock_guard lock(cards().mutex);
  const CardSpec& spec = cards().spec;
  cards().models[device].configure(
      static_cast<std::size_t>(static_cast<double>(spec.capacity) * fraction),
      spec.allocator);
}

void set_memory_observer(const MemoryObserver* observer) {
  cards().observer = observer;
}

void use_blas(c10::DeviceIndex device, bool with_bias) {
  use_workspace(device, false);
  if (with_bias) {
    use_workspace(device, true);
  }
}

MemoryStats memory_stats(c10::DeviceIndex device) {
  const std::lock_guard lock(cards().mutex);
  return cards().models[device].stats();
}

void reset_peaks(c10::DeviceIndex device) {
  const std::lock_guard lock(cards().mutex);
  cards().models[device].reset_peaks();
}

void reset_totals(c10::DeviceIndex device) {
  const std::lock_guard lock(cards().mutex);
  cards().models[device].reset_totals();
}

void empty_cache() {
  const std::lock_guard lock(cards().mutex);
  for (c10::DeviceIndex device = 0; device < device_count(); ++device) {
    cards().models[device].empty_cache();
    notify(device, 0, 0, 0);
  }
}

}  // namespace uncuda::sim
