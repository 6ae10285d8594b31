// The library's C interface, which Python calls through ctypes so that building
// it needs no Python headers. Each function returns null, or an error message.
#include <ATen/detail/PrivateUse1HooksInterface.h>

#include <cstring>
#include <string>

#include "sim/devices.h"
#include "sim/generator.h"
#include "sim/gpu_memory.h"
#include "sim/host_memory.h"
#include "sim/host_watch.h"
#include "sim/kernel_span.h"
#include "sim/kernels.h"
#include "sim/made_up.h"
#include "sim/no_compute.h"
#include "sim/observation.h"
#include "sim/pinned_memory.h"
#include "sim/sanitizing.h"
#include "sim/storage.h"
#include "sim/storage_kernels.h"
#include "sim/strict.h"

#define UNCUDA_EXPORT \
  extern "C" __attribute__((visibility("default"), cold)) const char*

using namespace uncuda::sim;

namespace {

struct Hooks final : at::PrivateUse1HooksInterface {
  bool isBuilt() const override {
    return true;
  }
  bool isAvailable() const override {
    return is_switched_on() && device_count() > 0;
  }
  bool hasPrimaryContext(c10::DeviceIndex /*device*/) const override {
    return true;
  }
  c10::DeviceIndex deviceCount() const override {
    return device_count();
  }
  c10::DeviceIndex getCurrentDevice() const override {
    return current_device();
  }
  at::Device getDeviceFromPtr(void* /*data*/) const override {
    return {kSim, current_device()};
  }
  const at::Generator& getDefaultGenerator(
      c10::DeviceIndex device) const override {
    return default_generator(device);
  }
  at::Generator getNewGenerator(c10::DeviceIndex device) const override {
    return new_generator(device);
  }
  bool isPinnedPtr(const void* data) const override {
    return is_pinned(data);
  }
  c10::Allocator* getPinnedMemoryAllocator() const override {
    return pinned_allocator();
  }
  void resizePrivateUse1Bytes(
      const c10::Storage& storage, std::size_t bytes) const override {
    resize_storage(storage, bytes);
  }
};

template <typename Body>
const char* reporting_errors(Body body) noexcept {
  thread_local std::string message;
  try {
    body();
    return nullptr;
  } catch (const c10::Error& error) {
    message = error.what_without_backtrace();
  } catch (const std::exception& error) {
    message = error.what();
  }
  return message.c_str();
}

c10::DeviceIndex checked(std::int64_t device) {
  return resolve_index(
      static_cast<c10::DeviceIndex>(std::clamp<std::int64_t>(device, -1, 127)));
}

}  // namespace

UNCUDA_EXPORT uncuda_sim_register() {
  return reporting_errors([] {
    at::RegisterPrivateUse1HooksInterface(new Hooks);
    register_device_guard();
    install_host_allocator();
    watch_for_forks();
    c10::SetAllocator(kSim, device_allocator());
    register_native_kernels();
    register_attention_kernels();
    register_storage_kernels();
    register_value_kernels();
    register_check_kernels();
    register_host_kernels();
    register_autocast();
  });
}

UNCUDA_EXPORT uncuda_sim_register_library_autocast() {
  return reporting_errors(register_library_autocast);
}

UNCUDA_EXPORT uncuda_sim_register_host_kernel(const char* name) {
  return reporting_errors([&] { register_host_kernel(name); });
}

UNCUDA_EXPORT uncuda_sim_configure(
    std::int64_t count, std::int64_t capacity, std::int64_t threads,
    std::int64_t overdraws, const char* allocator_settings) {
  return reporting_errors([&] {
    configure_cards(
        {static_cast<std::size_t>(capacity), threads, overdraws != 0,
         AllocatorConfig::parse(allocator_settings)});
    set_devices(static_cast<c10::DeviceIndex>(count), true);
  });
}

UNCUDA_EXPORT uncuda_sim_switch_off() {
  return reporting_errors([] {
    set_devices(device_count(), false);
    record_history({}, true);
    set_refusal_observer(nullptr);
    release_host_cache();
    limit_host_memory(kUnwatched, true);
  });
}

UNCUDA_EXPORT uncuda_sim_limit_host_memory(
    std::int64_t bytes, std::int64_t computes) {
  limit_host_memory(static_cast<std::size_t>(bytes), computes != 0);
  return nullptr;
}

UNCUDA_EXPORT uncuda_sim_check(
    uncuda::checks::Events* events, std::int64_t is_strict,
    std::int64_t sanitizes, std::int64_t capability, const char* (*lines)(),
    bool (*is_stand_in)(), bool (*lacks_cuda_kernel)(const char*)) {
  return reporting_errors([&] {
    configure_checks(
        {events,
         is_strict != 0,
         sanitizes != 0,
         capability,
         {lines, is_stand_in},
         lacks_cuda_kernel});
  });
}

// As if the host had waited for all work.
UNCUDA_EXPORT uncuda_sim_settle_checks() {
  return reporting_errors([] { check_settings.events->waited_for_device(-1); });
}

UNCUDA_EXPORT uncuda_sim_pause_checks(std::int64_t change) {
  checks_paused += static_cast<int>(change);
  return nullptr;
}

UNCUDA_EXPORT uncuda_sim_set_sync_debug_mode(std::int64_t mode) {
  return reporting_errors([&] { set_sync_debug_mode(mode); });
}

UNCUDA_EXPORT uncuda_sim_set_capturing(std::int64_t is_on) {
  is_capturing = is_on != 0;
  return nullptr;
}

UNCUDA_EXPORT uncuda_sim_start_skipping() {
  return reporting_errors(start_skipping);
}

UNCUDA_EXPORT uncuda_sim_stop_skipping() {
  return reporting_errors(stop_skipping);
}

UNCUDA_EXPORT uncuda_sim_compute_only_scalars(std::int64_t on) {
  computes_only_scalars = on != 0;
  return nullptr;
}

// Gives a new reference to a Python torch.Generator. `wrap` is
// libtorch_python's THPGenerator_Wrap, which this library does not link to.
UNCUDA_EXPORT uncuda_sim_default_generator(
    std::int64_t device, void* (*wrap)(const at::Generator&), void** object) {
  return reporting_errors([&] {
    *object = wrap(default_generator(static_cast<c10::DeviceIndex>(device)));
  });
}

// Called by include/uncuda/torch/connect.cpp.
UNCUDA_EXPORT uncuda_sim_watch_errors(const char* (*take_error)()) {
  take_launch_error = take_error;
  return nullptr;
}

// Extensions that release 0.1.0 built call this instead.
UNCUDA_EXPORT uncuda_sim_watch_launches(int& (*last_error)()) {
  static const auto error = last_error;
  const char* (*none)() = nullptr;
  take_launch_error.compare_exchange_strong(none, []() -> const char* {
    const int code = std::exchange(error(), 0);
    return code == 0   ? nullptr
           : code == 1 ? "invalid argument"
           : code == 2 ? "out of memory"
           : code == 9 ? "invalid configuration argument"
                       : "a call failed";
  });
  return nullptr;
}

// Called by connect.cpp too.
UNCUDA_EXPORT uncuda_sim_filter_launches(
    bool (**skips)(const void*, std::size_t)) {
  *skips = skips_launch;
  return nullptr;
}

// Called by connect.cpp, for cudaMalloc and cudaFree.
UNCUDA_EXPORT uncuda_sim_charge_outside(
    int device, const void* memory, std::int64_t change) {
  const bool fits = charge_outside(
      static_cast<c10::DeviceIndex>(device), reinterpret_cast<BlockId>(memory),
      change);
  return fits ? nullptr : "out of memory";
}

// Gives the bytes in use, and the card's size.
UNCUDA_EXPORT uncuda_sim_card_use(std::int64_t device, std::size_t* numbers) {
  return reporting_errors([&] {
    numbers[0] = card_use(checked(device));
    numbers[1] = card_capacity();
  });
}

UNCUDA_EXPORT uncuda_sim_observe(const MemoryObserver* observer) {
  return reporting_errors([&] { observe(observer); });
}

UNCUDA_EXPORT uncuda_sim_relabel(
    const c10::TensorImpl* const* tensors, std::int64_t count,
    std::int64_t role) {
  return reporting_errors([&] {
    if (const MemoryObserver* observer = memory_observer()) {
      for (std::int64_t at = 0; at < count; ++at) {
        observer->relabel(block_of(*tensors[at]), static_cast<Role>(role));
      }
    }
  });
}

// The text lasts until this thread's next call.
UNCUDA_EXPORT uncuda_sim_memory_stats(
    std::int64_t device, const char* prefix, const char** text) {
  return reporting_errors([&] {
    thread_local std::string lines;
    lines = describe(memory_stats(checked(device)), prefix);
    *text = lines.c_str();
  });
}

UNCUDA_EXPORT uncuda_sim_reset_peaks(std::int64_t device) {
  return reporting_errors([&] { reset_peaks(checked(device)); });
}

UNCUDA_EXPORT uncuda_sim_take_recent_use(std::int64_t* numbers) {
  return reporting_errors(
      [&] { std::ranges::copy(take_recent_use(), numbers); });
}

UNCUDA_EXPORT uncuda_sim_reset_totals(std::int64_t device) {
  return reporting_errors([&] { reset_totals(checked(device)); });
}

UNCUDA_EXPORT uncuda_sim_empty_cache() {
  return reporting_errors([] {
    empty_cache();
    release_host_cache();
  });
}

UNCUDA_EXPORT uncuda_sim_set_memory_fraction(
    std::int64_t device, double fraction) {
  return reporting_errors(
      [&] { set_memory_fraction(checked(device), fraction); });
}

UNCUDA_EXPORT uncuda_sim_configure_workspaces(
    std::int64_t blas, std::int64_t blas_lt, std::int64_t is_kept) {
  return reporting_errors([&] {
    configure_workspaces(
        {static_cast<std::size_t>(blas), static_cast<std::size_t>(blas_lt),
         is_kept != 0});
  });
}

UNCUDA_EXPORT uncuda_sim_release_workspaces() {
  return reporting_errors(release_workspaces);
}

UNCUDA_EXPORT uncuda_sim_update_allocators(const char* settings) {
  return reporting_errors([&] { update_allocators(settings); });
}

// The message is torch's objection, if it has one.
UNCUDA_EXPORT uncuda_sim_check_ignored_settings(const char* settings) {
  return reporting_errors([&] { AllocatorConfig::check_ignored(settings); });
}

// Gives 18 numbers: the first two settings, then the divisions.
UNCUDA_EXPORT uncuda_sim_allocator_settings(std::int64_t* numbers) {
  return reporting_errors([&] {
    const AllocatorConfig config = allocator_config();
    numbers[0] = config.expandable_segments ? 1 : 0;
    numbers[1] = static_cast<std::int64_t>(config.max_split_size);
    std::ranges::copy(config.roundup_divisions, numbers + 2);
  });
}

UNCUDA_EXPORT uncuda_sim_observe_refusals(RefusalObserver observer) {
  return reporting_errors([&] { set_refusal_observer(observer); });
}

UNCUDA_EXPORT uncuda_sim_record_history(
    std::int64_t max_entries, std::int64_t stacks, std::int64_t with_cpp_frames,
    std::int64_t skipped, std::int64_t clear) {
  return reporting_errors([&] {
    record_history(
        {static_cast<std::size_t>(max_entries), static_cast<StackLevel>(stacks),
         with_cpp_frames != 0, static_cast<std::uint32_t>(skipped)},
        clear != 0);
  });
}

// Null leaves the label as it is.
UNCUDA_EXPORT uncuda_sim_history_label(const char* label, const char** now) {
  return reporting_errors([&] {
    if (label != nullptr) {
      MemoryHistory::label() = label;
    }
    *now = MemoryHistory::label().c_str();
  });
}

// The text lasts until this thread's next call.
UNCUDA_EXPORT uncuda_sim_snapshot(std::int64_t with_traces, const char** text) {
  return reporting_errors([&] {
    thread_local std::string json;
    json = to_json(take_snapshot(with_traces != 0));
    *text = json.c_str();
  });
}

UNCUDA_EXPORT uncuda_sim_count_pool_users(
    std::int64_t device, std::int64_t graph, std::int64_t pool,
    std::int64_t change, std::int64_t* users) {
  return reporting_errors([&] {
    *users = count_pool_users(
        checked(device), {graph, pool}, static_cast<int>(change));
  });
}

UNCUDA_EXPORT uncuda_sim_set_pool_options(
    std::int64_t device, std::int64_t graph, std::int64_t pool,
    std::int64_t lends, std::int64_t splits) {
  return reporting_errors([&] {
    set_pool_options(checked(device), {graph, pool}, lends != 0, splits != 0);
  });
}

UNCUDA_EXPORT uncuda_sim_set_pool_allocator(
    std::int64_t device, std::int64_t graph, std::int64_t pool,
    decltype(AllocatorModel::PoolAllocator::allocate) allocate,
    decltype(AllocatorModel::PoolAllocator::free) free) {
  return reporting_errors([&] {
    set_pool_allocator(checked(device), {graph, pool}, {allocate, free});
  });
}

UNCUDA_EXPORT uncuda_sim_divert_to_pool(
    std::int64_t device, std::int64_t graph, std::int64_t pool,
    std::int64_t who) {
  return reporting_errors([&] {
    divert_to_pool(checked(device), {graph, pool}, static_cast<Diverted>(who));
  });
}

UNCUDA_EXPORT uncuda_sim_end_diversion(
    std::int64_t device, std::int64_t graph, std::int64_t pool) {
  return reporting_errors(
      [&] { end_diversion(checked(device), {graph, pool}); });
}

UNCUDA_EXPORT uncuda_sim_empty_pool(std::int64_t graph, std::int64_t pool) {
  return reporting_errors([&] { empty_cache({graph, pool}); });
}

UNCUDA_EXPORT uncuda_sim_pinned_stats(PinnedStats* stats) {
  return reporting_errors([&] { *stats = pinned_stats(); });
}

UNCUDA_EXPORT uncuda_sim_reset_pinned_stats(
    std::int64_t peaks, std::int64_t totals) {
  return reporting_errors([&] { reset_pinned_stats(peaks != 0, totals != 0); });
}

UNCUDA_EXPORT uncuda_sim_empty_pinned_cache() {
  return reporting_errors(empty_pinned_cache);
}

UNCUDA_EXPORT uncuda_sim_count_profilers(std::int64_t change) {
  device_profilers += static_cast<int>(change);
  return nullptr;
}

UNCUDA_EXPORT uncuda_sim_borrow_host_randomness(std::int64_t on) {
  return reporting_errors([&] { borrow_host_randomness(on != 0); });
}
