#include "redirect/translation.h"

#include <atomic>

#include "redirect/counters.h"

namespace uncuda::redirect {
namespace {

std::atomic<DeviceType> current_target{DeviceType::kCuda};
std::atomic<Observer> current_observer{nullptr};
Counter& translations = counter("torch.device");

}  // namespace

void set_target(DeviceType type) {
  current_target.store(type, std::memory_order_relaxed);
}

DeviceType target() {
  return current_target.load(std::memory_order_relaxed);
}

void translate(Device& device) {
  const DeviceType type = target();
  if (device.type != DeviceType::kCuda || type == DeviceType::kCuda) {
    return;
  }
  const Device asked = device;
  device = {type, type == DeviceType::kCpu ? kNoIndex : asked.index};
  translations.fetch_add(1, std::memory_order_relaxed);
  if (const Observer observer = current_observer.load()) {
    observer(asked);
  }
}

void set_observer(Observer observer) {
  current_observer.store(observer);
}

}  // namespace uncuda::redirect
