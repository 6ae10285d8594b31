#include "sim/gpu_memory.h"

#include <ATen/SequenceNumber.h>
#include <c10/core/Allocator.h>
#include <c10/util/Exception.h>

#include <atomic>
#include <cstdio>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <tuple>

#include "sim/checking.h"
#include "sim/devices.h"
#include "sim/process_wide.h"
#include "sim/segment_memory.h"

namespace torch::autograd {
// From torch/csrc/autograd/graph_task.h, which is slow to compile.
int get_current_graph_task_id();
}  // namespace torch::autograd

namespace uncuda::sim {
namespace {

constexpr std::size_t kExbibyte = std::size_t{1} << 60;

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

struct Diversion {
  c10::DeviceIndex device;
  PoolId pool;
  Diverted who;
  std::thread::id thread;
  c10::StreamId stream;
};

struct Cards {
  SpinLock mutex;
  CardSpec spec;
  WorkspaceSpec workspace_spec;
  std::array<AllocatorModel, kMaxDevices> models;
  std::map<WorkspaceKey, Charge> workspaces;
  std::set<int> handles_in_use;
  std::atomic<const MemoryObserver*> observer{nullptr};
  std::atomic<RefusalObserver> refusal_observer{nullptr};
  std::atomic<StackLevel> stacks{StackLevel::kNothing};
  std::atomic<bool> with_cpp_frames{false};
  std::vector<Diversion> diversions;
  std::array<std::int64_t, 3> recent_use{};
};

Cards& cards() {
  return process_wide<Cards>();
}

// Locks the cards. What the device's model does meanwhile is put down to the
// caller's stack, if stacks are kept at that level.
class Transaction {
 public:
  Transaction(Cards& all, c10::DeviceIndex device, StackLevel level)
      : all_(all), device_(device) {
    if (all.stacks.load(std::memory_order_relaxed) < level) [[likely]] {
      all.mutex.lock();
      return;
    }
    CallStack stack = capture_stack(all.with_cpp_frames);
    all.mutex.lock();
    history_ = &all.models[device].history();
    history_->blame(std::move(stack));
  }
  ~Transaction() {
    if (history_ != nullptr) {
      history_->blame(nullptr);
    }
    const auto released = all_.models[device_].take_released();
    all_.mutex.unlock();
    for (const std::uint64_t address : released) {
      drop_segment(device_, address);
    }
  }
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;

 private:
  Cards& all_;
  c10::DeviceIndex device_;
  MemoryHistory* history_ = nullptr;
};

// Needs the lock.
PoolId current_pool(const Cards& all, c10::DeviceIndex device) {
  PoolId pool;
  for (const Diversion& diversion : all.diversions) {
    const bool applies = diversion.who == Diverted::kThisThread
                             ? diversion.thread == std::this_thread::get_id()
                             : diversion.who == Diverted::kEveryone ||
                                   diversion.stream == current_stream(device);
    if (applies && diversion.device == device) {
      pool = diversion.pool;
    }
  }
  return pool;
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

// Autograd numbers an operator's node just before its results are allocated.
bool follows_new_node() {
  thread_local std::uint64_t seen = 0;
  const std::uint64_t now = at::sequence_number::peek();
  return std::exchange(seen, now) != now;
}

// Needs the lock.
void notify(MemoryEvent event) {
  if (const MemoryObserver* observer = cards().observer) {
    const MemoryStats& stats = cards().models[event.device].stats();
    const auto outside =
        static_cast<std::int64_t>(cards().models[event.device].outside());
    event.allocated = stats.allocated_bytes[0].current + outside;
    event.reserved = stats.reserved_bytes[0].current + outside;
    event.is_autograds = (event.change > 0 && follows_new_node()) ||
                         torch::autograd::get_current_graph_task_id() != -1;
    observer->record(&event);
  }
}

std::string in_units(std::size_t bytes) {
  if (bytes < kMiB) {
    return std::to_string(bytes) + " bytes";
  }
  const bool gib = bytes >= 1024 * kMiB;
  std::array<char, 40> text{};
  std::snprintf(
      text.data(), text.size(), "%.2f %s",
      static_cast<double>(bytes) / kMiB / (gib ? 1024 : 1),
      gib ? "GiB" : "MiB");
  return text.data();
}

// Programs match the first words to recognise the error.
[[noreturn]] void refuse(c10::DeviceIndex device, std::size_t bytes) {
  std::unique_lock lock(cards().mutex);
  const MemoryStats& stats = cards().models[device].stats();
  const auto allocated = static_cast<size_t>(stats.allocated_bytes[0].current);
  const auto reserved = static_cast<size_t>(stats.reserved_bytes[0].current);
  const std::size_t capacity = cards().spec.capacity;
  const std::size_t limit = cards().models[device].limit();
  const std::size_t wanted = cards().models[device].reservation_for(bytes);
  lock.unlock();
  const std::size_t available = capacity - std::min(capacity, card_use(device));
  c10::reportOutOfMemoryToProfiler(
      static_cast<std::int64_t>(bytes), allocated, reserved, {kSim, device});
  if (const RefusalObserver observer = cards().refusal_observer) {
    observer(
        device, static_cast<std::int64_t>(wanted),
        static_cast<std::int64_t>(limit), static_cast<std::int64_t>(available));
  }
  C10_THROW_ERROR(
      OutOfMemoryError,
      c10::str(
          "CUDA out of memory. Tried to allocate ",
          wanted < kExbibyte ? in_units(wanted) : "more than 1EB memory",
          ". GPU ", static_cast<int>(device), " has a total capacity of ",
          in_units(capacity), " of which ", in_units(available), " is free. ",
          limit < capacity ? in_units(limit) + " allowed; " : "",
          "PyTorch has allocated ", in_units(allocated), ", and ",
          in_units(reserved - allocated),
          " is reserved but unallocated. This is uncuda's virtual GPU; --gpu "
          "and --gpu-memory set its size."));
}

void use_workspace(c10::DeviceIndex device, bool lt) {
  const WorkspaceKey key{device, current_stream(device), blas_handle(), lt};
  std::unique_lock lock(cards().mutex);
  const WorkspaceSpec spec = cards().workspace_spec;
  const std::size_t size = lt ? spec.blas_lt : spec.blas;
  if (size == 0 || cards().workspaces.contains(key)) {
    return;
  }
  lock.unlock();
  Charge workspace(device, size);
  workspace.announce(nullptr);
  if (const MemoryObserver* observer = memory_observer()) {
    observer->relabel(workspace.id(), Role::kWorkspace);
  }
  if (spec.is_kept) {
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
  const MemoryObserver* observer = all.observer;
  const Origin origin =
      observer != nullptr ? observer->current_origin() : Origin{};
  {
    const Transaction transaction(all, device, StackLevel::kLiveBlocks);
    block_ = all.models[device].allocate(
        bytes, current_stream(device), current_pool(all, device));
    if (block_ != nullptr) {
      const MemoryStats& stats = all.models[device].stats();
      auto& [allocated, reserved, traffic] = all.recent_use;
      const auto size = static_cast<std::int64_t>(block_->size);
      traffic += size;
      allocated = std::max(allocated, stats.allocated_bytes[0].current);
      reserved = std::max(reserved, stats.reserved_bytes[0].current);
      notify(
          {.device = device, .block = id(), .change = size, .origin = origin});
      return;
    }
    notify({.device = device, .refused = static_cast<std::int64_t>(bytes)});
  }
  refuse(device, bytes);
}

Charge::Charge(Charge&& other) noexcept {
  *this = std::move(other);
}

// The old block is released along with `other`.
Charge& Charge::operator=(Charge&& other) noexcept {
  std::swap(announced_, other.announced_);
  std::swap(block_, other.block_);
  std::swap(device_, other.device_);
  return *this;
}

// NOLINTNEXTLINE(bugprone-exception-escape): only if the host is exhausted.
Charge::~Charge() {
  if (block_ == nullptr) {
    return;
  }
  Cards& all = cards();
  // Nobody else changes a block that is in use.
  const auto size = static_cast<std::int64_t>(block_->size);
  {
    const Transaction transaction(all, device_, StackLevel::kEverything);
    all.models[device_].free(block_);
    notify({.device = device_, .block = id(), .change = -size});
  }
  if (c10::memoryProfilingEnabled()) [[unlikely]] {
    tell_profiler(-size);
  }
}

void Charge::announce(void* data) {
  // A workspace has no data, but needs an address of its own.
  announced_ = data != nullptr ? data : block_;
  if (block_ != nullptr && c10::memoryProfilingEnabled()) [[unlikely]] {
    tell_profiler(static_cast<std::int64_t>(block_->size));
  }
}

std::shared_ptr<char> Charge::place(Placing reason) const {
  if (block_ == nullptr) {
    return nullptr;
  }
  std::unique_lock lock(cards().mutex);
  AllocatorModel& model = cards().models[device_];
  const PoolId pool = AllocatorModel::pool_of(*block_);
  const bool has_allocator =
      model.private_pool(pool).allocator.allocate != nullptr;
  TORCH_CHECK(
      !has_allocator || !block_->expandable,
      "A MemPool with an allocator does not support expandable_segments.");
  // The sanitizer needs each block to have memory of its own.
  const bool may_map = check_settings.is_strict && !check_settings.sanitizes &&
                       !has_allocator && !block_->expandable;
  const bool is_wanted = reason == Placing::kForGraph
                             ? may_map && pool != PoolId{}
                             : has_allocator || (may_map && pool == PoolId{} &&
                                                 model.history().is_active());
  if (!is_wanted) {
    return nullptr;
  }
  const auto segment = AllocatorModel::follow_segment(*block_);
  lock.unlock();
  std::shared_ptr<char> start = memory_of(device_, segment);
  TORCH_CHECK_WITH(
      OutOfMemoryError, start != nullptr || !has_allocator,
      "CUDA out of memory. The pool's allocator did not provide ",
      in_units(segment.size), ".");
  if (start == nullptr) {
    return nullptr;
  }
  return {start, start.get() + (block_->address - segment.address)};
}

void Charge::tell_profiler(std::int64_t change) const {
  const MemoryStats stats = memory_stats(device_);
  c10::reportMemoryUsageToProfiler(
      announced_, change, stats.allocated_bytes[0].current,
      stats.reserved_bytes[0].current, {kSim, device_});
}

void configure_workspaces(const WorkspaceSpec& spec) {
  const std::lock_guard lock(cards().mutex);
  cards().workspace_spec = spec;
}

void release_workspaces() {
  std::unique_lock lock(cards().mutex);
  const auto workspaces = std::exchange(cards().workspaces, {});
  lock.unlock();
}

void configure_cards(const CardSpec& spec) {
  release_workspaces();
  const std::lock_guard lock(cards().mutex);
  cards().spec = spec;
  for (AllocatorModel& model : cards().models) {
    model.empty_cache();
    model.reset_peaks();
    model.reset_totals();
    model.configure(spec.capacity, spec.allocator);
    model.set_outside(model.outside(), spec.capacity);
    model.allow_overdraft(spec.overdraws);
  }
}

std::size_t card_capacity() {
  const std::lock_guard lock(cards().mutex);
  return cards().spec.capacity;
}

bool charge_outside(c10::DeviceIndex device, BlockId id, std::int64_t change) {
  if (is_in_pool_allocator) {
    return true;
  }
  const MemoryObserver* observer = memory_observer();
  const Origin origin =
      observer != nullptr && change > 0 ? observer->current_origin() : Origin{};
  const std::lock_guard lock(cards().mutex);
  const CardSpec& spec = cards().spec;
  AllocatorModel& model = cards().models[device];
  const std::size_t outside = model.outside() + change;
  if (change > 0 && !spec.overdraws &&
      model.stats().reserved_bytes[0].current + outside > spec.capacity) {
    notify({.device = device, .refused = change});
    return false;
  }
  model.set_outside(outside, spec.capacity);
  notify({.device = device, .block = id, .change = change, .origin = origin});
  return true;
}

std::size_t card_use(c10::DeviceIndex device) {
  const std::lock_guard lock(cards().mutex);
  const AllocatorModel& model = cards().models[device];
  return model.stats().reserved_bytes[0].current + model.outside();
}

bool can_ever_fit(std::size_t bytes) {
  const std::lock_guard lock(cards().mutex);
  return cards().spec.overdraws || bytes <= cards().spec.capacity;
}

std::int64_t card_threads() {
  const std::lock_guard lock(cards().mutex);
  return cards().spec.threads;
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

const MemoryObserver* memory_observer() {
  return cards().observer;
}

void update_allocators(std::string_view settings) {
  const std::lock_guard lock(cards().mutex);
  AllocatorConfig& config = cards().spec.allocator;
  config = config.updated(settings);
  for (AllocatorModel& model : cards().models) {
    model.configure(model.limit(), config);
  }
}

AllocatorConfig allocator_config() {
  const std::lock_guard lock(cards().mutex);
  return cards().spec.allocator;
}

void set_refusal_observer(RefusalObserver observer) {
  cards().refusal_observer = observer;
}

void record_history(const HistorySettings& settings, bool clear) {
  const std::lock_guard lock(cards().mutex);
  if (settings.max_entries != 0 && check_settings.is_strict) {
    places_new_blocks = true;
  }
  cards().stacks = settings.stacks;
  cards().with_cpp_frames = settings.with_cpp_frames;
  for (AllocatorModel& model : cards().models) {
    model.history().configure(settings, clear);
  }
}

std::vector<DeviceSnapshot> take_snapshot(bool with_traces) {
  std::vector<DeviceSnapshot> devices(device_count());
  std::unique_lock lock(cards().mutex);
  for (std::size_t at = 0; at < devices.size(); ++at) {
    AllocatorModel& model = cards().models[at];
    devices[at].segments = model.segments();
    if (with_traces) {
      devices[at].trace = std::list(model.history().entries());
    }
    const auto active = model.stats().allocated_bytes[0].current;
    model.history().add(
        {Action::kSnapshot, 0, static_cast<std::size_t>(active)});
  }
  lock.unlock();
  for (c10::DeviceIndex index = 0; DeviceSnapshot& device : devices) {
    for (AllocatorModel::Segment& segment : device.segments) {
      for (auto& part : segment.parts) {
        part.address = real_address(index, part.address);
      }
    }
    for (TraceEntry& entry : device.trace) {
      entry.address = real_address(index, entry.address);
    }
    ++index;
  }
  return devices;
}

int count_pool_users(c10::DeviceIndex device, PoolId pool, int change) {
  TORCH_CHECK(pool != PoolId{}, "(0, 0) is not a private memory pool");
  const std::lock_guard lock(cards().mutex);
  int& users = cards().models[device].private_pool(pool).users;
  TORCH_CHECK(users + change >= 0, "This memory pool is not in use");
  return users += change;
}

void set_pool_options(
    c10::DeviceIndex device, PoolId pool, bool lends, bool splits) {
  const std::lock_guard lock(cards().mutex);
  auto& options = cards().models[device].private_pool(pool);
  options.lends = lends;
  options.splits = splits;
}

void set_pool_allocator(
    c10::DeviceIndex device, PoolId pool,
    AllocatorModel::PoolAllocator allocator) {
  const std::lock_guard lock(cards().mutex);
  cards().models[device].private_pool(pool).allocator = allocator;
  places_new_blocks = true;
}

void divert_to_pool(c10::DeviceIndex device, PoolId pool, Diverted who) {
  const std::lock_guard lock(cards().mutex);
  cards().diversions.push_back(
      {device, pool, who, std::this_thread::get_id(), current_stream(device)});
}

void end_diversion(c10::DeviceIndex device, PoolId pool) {
  const std::lock_guard lock(cards().mutex);
  auto& diversions = cards().diversions;
  // Several threads may use one pool, and each ends its own diversion.
  auto found = diversions.end();
  for (auto at = diversions.begin(); at != diversions.end(); ++at) {
    if (at->device == device && at->pool == pool &&
        (found == diversions.end() ||
         at->thread == std::this_thread::get_id())) {
      found = at;
    }
  }
  TORCH_CHECK(
      found != diversions.end(), "Nothing is being allocated to this pool");
  diversions.erase(found);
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

std::array<std::int64_t, 3> take_recent_use() {
  const std::lock_guard lock(cards().mutex);
  return std::exchange(cards().recent_use, {});
}

void reset_totals(c10::DeviceIndex device) {
  const std::lock_guard lock(cards().mutex);
  cards().models[device].reset_totals();
}

void empty_cache(PoolId only) {
  for (c10::DeviceIndex device = 0; device < device_count(); ++device) {
    const Transaction transaction(cards(), device, StackLevel::kEverything);
    cards().models[device].empty_cache(only);
    notify({.device = device});
  }
}

}  // namespace uncuda::sim
