// What "cuda" currently means. Safe to use from any thread.
#pragma once

#include <cstdint>

namespace uncuda::redirect {

// The values of c10::DeviceType. Those not named here are passed through.
enum class DeviceType : std::int8_t { kCpu = 0, kCuda = 1 };

using DeviceIndex = std::int8_t;
inline constexpr DeviceIndex kNoIndex = -1;

// The layout of c10::Device, so that no torch header is needed.
struct Device {
  DeviceType type;
  DeviceIndex index;

  bool operator==(const Device&) const = default;
};

// kCuda, the initial value, turns translation off.
void set_target(DeviceType type);
DeviceType target();

// Rewrites a CUDA device to the target, and counts it as "torch.device". The
// CPU gets no index, because torch holds "cpu:0" and "cpu" to be different.
void translate(Device& device);

// Called after each translation, on the translating thread. May be null.
using Observer = void (*)(Device asked);
void set_observer(Observer observer);

}  // namespace uncuda::redirect
