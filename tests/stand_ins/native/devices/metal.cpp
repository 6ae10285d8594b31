// Stands in for Metal and Objective-C's runtime, with the methods and types
// that Apple's metal-cpp declares. A device's total is its recommended working
// set. STAND_IN_LACKS names a method that this release of macOS does not have.
#include <string_view>

#include "machine.h"

static Machine machine("STAND_IN_APPLE");

constexpr std::intptr_t kApple1 = 1001;
constexpr std::intptr_t kApple8 = 1008;

extern "C" {

void* MTLCopyAllDevices() {
  enter(__func__);
  return &machine;
}

const char* sel_registerName(const char* name) {
  return name;
}

// Each method takes and returns at most one word. A string is its own bytes.
std::intptr_t objc_msgSend(
    void* self, const char* selector, const void* argument) {
  const std::string_view method = selector;
  const char* lacking = std::getenv("STAND_IN_LACKS");
  const auto has = [&](std::string_view name) {
    return lacking == nullptr || name != lacking;
  };
  const auto number = reinterpret_cast<std::intptr_t>(argument);
  const auto* device = static_cast<const Device*>(self);
  if (self == nullptr) {
    return 0;
  }
  if (method == "respondsToSelector:") {
    return has(static_cast<const char*>(argument));
  }
  if (!has(method)) {
    std::abort();
  }
  if (method == "count") {
    return machine.count;
  }
  if (method == "objectAtIndex:") {
    return reinterpret_cast<std::intptr_t>(&machine.devices[number]);
  }
  if (method == "name" || method == "UTF8String") {
    return reinterpret_cast<std::intptr_t>(device->name);
  }
  if (method == "hasUnifiedMemory") {
    return 1;
  }
  if (method == "recommendedMaxWorkingSetSize") {
    return static_cast<std::intptr_t>(device->total_mb * kMib);
  }
  if (method == "maxBufferLength") {
    return static_cast<std::intptr_t>(device->allocatable_mb * kMib);
  }
  if (method == "supportsFamily:") {
    return number >= kApple1 && number <= kApple8;
  }
  std::abort();
}
}
