// Metal is an Objective-C library, so it is asked through that language's
// runtime, which it brings with it.
#include <algorithm>

#include "probe/child/loading.h"
#include "probe/devices/probing.h"

namespace uncuda::probe::devices {
namespace {

// MTLGPUFamilyApple1; the later generations count up from it.
constexpr std::int64_t kFirstAppleFamily = 1001;
constexpr int kMostAppleFamilies = 32;

class Object {
 public:
  Object(const Library& metal, Handle self) : metal_(&metal), self_(self) {}

  // Zero if this release of macOS lacks the method.
  template <typename Result, typename... Values>
  Result ask(const char* method, Values... values) const {
    return send<bool>("respondsToSelector:", selector(method))
               ? send<Result>(method, values...)
               : Result{};
  }

  Object part(const char* method, auto... values) const {
    return {*metal_, ask<Handle>(method, values...)};
  }

 private:
  Handle selector(const char* method) const {
    return metal_->get<Handle(const char*)>("sel_registerName")(method);
  }

  // objc_msgSend must be called with the method's own signature.
  template <typename Result, typename... Values>
  Result send(const char* method, Values... values) const {
    return metal_->get<Result(Handle, Handle, Values...)>("objc_msgSend")(
        self_, selector(method), values...);
  }

  const Library* metal_;
  Handle self_;
};

void describe_metal_device(const Object& gpu, std::int64_t index) {
  const char* text = gpu.part("name").ask<const char*>("UTF8String");
  const std::string_view name = text == nullptr ? "" : text;
  const Report device =
      report_device(index, name.starts_with("Apple") ? "apple" : "", "gpu");
  device["name"].set(name);
  const bool is_unified = gpu.ask<bool>("hasUnifiedMemory");
  device["unified_memory"].set(is_unified);
  // With unified memory, it is the share of the host's that the GPU should use.
  const auto total = gpu.ask<std::uint64_t>("recommendedMaxWorkingSetSize");
  device["total_mb"].set(total / kMib);
  if (const auto available = platform::processor().available_bytes;
      is_unified && available) {
    device["free_mb"].set(std::min(total, *available) / kMib);
  }
  device["max_buffer_mb"].set(gpu.ask<std::uint64_t>("maxBufferLength") / kMib);
  // The last that it supports is its own.
  for (int family = 0; family < kMostAppleFamilies; ++family) {
    if (gpu.ask<bool>("supportsFamily:", kFirstAppleFamily + family)) {
      device["apple_family"].set(family + 1);
    }
  }
}

void probe_metal(Arguments) {
  report_count(0);
  const std::string named = variable("UNCUDA_METAL_LIBRARY");
  const auto metal = child::open_and_report(
      Names{
          named.empty() ? "/System/Library/Frameworks/Metal.framework/Metal"
                        : named});
  if (!metal) {
    return;
  }
  // MTLCreateSystemDefaultDevice would need Core Graphics too.
  const Object all(*metal, metal->get<Handle()>("MTLCopyAllDevices")());
  const auto count = all.ask<std::int64_t>("count");
  report_count(count);
  for (std::int64_t index = 0; index < count; ++index) {
    describe_metal_device(all.part("objectAtIndex:", index), index);
  }
}

const Registration kMetal("metal", probe_metal);

}  // namespace
}  // namespace uncuda::probe::devices
