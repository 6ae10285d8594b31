// Work runs as it is issued, so streams only pick an allocator pool and events
// only read the clock. What they would order is told to the checks.
#include "sim/devices.h"

#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <array>
#include <atomic>
#include <chrono>
#include <utility>

#include "sim/sanitizing.h"

namespace uncuda::sim {
namespace {

using Clock = std::chrono::steady_clock;
using c10::Device;
using c10::DeviceIndex;
using c10::Stream;

// CUDA hands out streams from a pool of this size, in turn.
constexpr c10::StreamId kStreamPoolSize = 32;
// A number is also the stream's handle, and CUDA gives 1 and 2 other meanings.
constexpr c10::StreamId kFirstPooledStream = 3;

std::atomic<DeviceIndex> configured_count{0};
std::atomic<bool> devices_on{false};
std::atomic<c10::StreamId> streams_made{0};

struct Selection {
  DeviceIndex device = 0;
  std::array<c10::StreamId, kMaxDevices> streams{};
};
thread_local Selection selection;

Stream make_stream(Device device, c10::StreamId id) {
  return Stream(Stream::UNSAFE, {kSim, resolve_index(device.index())}, id);
}

struct DeviceGuard final : c10::impl::DeviceGuardImplInterface {
  c10::DeviceType type() const override {
    return kSim;
  }
  DeviceIndex deviceCount() const noexcept override {
    return device_count();
  }
  Device getDevice() const override {
    return {kSim, selection.device};
  }
  void setDevice(Device device) const override {
    selection.device = resolve_index(device.index());
  }
  Device exchangeDevice(Device device) const override {
    return {
        kSim, std::exchange(selection.device, resolve_index(device.index()))};
  }
  void uncheckedSetDevice(Device device) const noexcept override {
    if (device.has_index()) {
      selection.device = device.index();
    }
  }

  Stream getStream(Device device) const override {
    TORCH_CHECK(
        device.index() < device_count() || device_count() == 0,
        "Device index value ", static_cast<int>(device.index()),
        " is out of index range [0, ", static_cast<int>(device_count()),
        "). `uncuda run --gpus N` provides more.");
    return make_stream(device, current_stream(resolve_index(device.index())));
  }
  Stream getDefaultStream(Device device) const override {
    return make_stream(device, 0);
  }
  Stream getNewStream(Device device, int /*priority*/) const override {
    return make_stream(
        device, streams_made++ % kStreamPoolSize + kFirstPooledStream);
  }
  Stream getStreamFromGlobalPool(Device device, bool /*high*/) const override {
    return getNewStream(device, 0);
  }
  Stream exchangeStream(Stream stream) const override {
    auto& current = selection.streams[resolve_index(stream.device_index())];
    return make_stream(stream.device(), std::exchange(current, stream.id()));
  }
  bool queryStream(const Stream& stream) const override {
    if (checks::Events* events = sanitizer()) {
      events->waited_for_stream(checks::kHost, checked(stream));
    }
    return true;
  }
  void synchronizeStream(const Stream& stream) const override {
    check_host_wait(HostWait::kForStream, stream);
    check_launches();
  }
  void synchronizeDevice(DeviceIndex index) const override {
    check_host_wait(HostWait::kForDevice, stream_on(resolve_index(index)));
    check_launches();
  }
  void recordDataPtrOnStream(
      const c10::DataPtr& data, const Stream& /*stream*/) const override {
    note_loan(data.get());
  }

  void record(
      void** event, const Stream& stream, DeviceIndex /*index*/,
      c10::EventFlag /*flag*/) const override {
    if (*event == nullptr) {
      *event = new Clock::time_point;
    }
    *static_cast<Clock::time_point*>(*event) = Clock::now();
    if (checks::Events* events = sanitizer()) {
      events->recorded(*event, checked(stream));
    }
  }
  void destroyEvent(
      void* event, DeviceIndex /*index*/) const noexcept override {
    if (checks::Events* events = sanitizer()) {
      events->forgot(event);
    }
    delete static_cast<Clock::time_point*>(event);
  }
  void block(void* event, const Stream& stream) const override {
    if (checks::Events* events = sanitizer()) {
      events->waited_for_event(checked(stream), event);
    }
  }
  bool queryEvent(void* event) const override {
    if (checks::Events* events = sanitizer()) {
      events->waited_for_event(checks::kHost, event);
    }
    check_host_wait(HostWait::kForEvent, stream_on(selection.device));
    return true;
  }
  void synchronizeEvent(void* event) const override {
    queryEvent(event);
    check_launches();
  }
  double elapsedTime(
      void* start, void* end, DeviceIndex /*index*/) const override {
    TORCH_CHECK(
        start && end,
        "Both events must be recorded before calculating elapsed time.");
    const auto elapsed = *static_cast<Clock::time_point*>(end) -
                         *static_cast<Clock::time_point*>(start);
    return std::chrono::duration<double, std::milli>(elapsed).count();
  }
};

}  // namespace

void set_devices(DeviceIndex count, bool switched_on) {
  configured_count = count;
  devices_on = switched_on;
  selection = {};
}

DeviceIndex device_count() {
  return configured_count.load(std::memory_order_relaxed);
}

bool is_switched_on() {
  return devices_on;
}

DeviceIndex current_device() {
  return selection.device;
}

c10::StreamId current_stream(DeviceIndex device) {
  return selection.streams[device];
}

DeviceIndex resolve_index(DeviceIndex index) {
  index = index < 0 ? selection.device : index;
  TORCH_CHECK(
      device_count() > 0,
      "No CUDA GPUs are available: CUDA_VISIBLE_DEVICES names none of the "
      "virtual GPUs. `uncuda run --gpus N` provides more.");
  TORCH_CHECK(
      index < device_count(),
      "CUDA error: invalid device ordinal. cuda:", static_cast<int>(index),
      " was asked for, with ", static_cast<int>(device_count()),
      " virtual GPU(s) visible. `uncuda run --gpus N` provides more.");
  return index;
}

void raise_launch_error(const char* error) {
  TORCH_CHECK(
      false, "CUDA error: ", error,
      "\nIt comes from an earlier kernel launch or CUDA call in an extension, "
      "which did not check for it.");
}

void register_device_guard() {
  // torch keeps the pointer until the process ends.
  static auto* const guard = new DeviceGuard;
  c10::impl::DeviceGuardImplRegistrar(kSim, guard);
}

}  // namespace uncuda::sim
