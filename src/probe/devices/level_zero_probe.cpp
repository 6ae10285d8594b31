#include "probe/devices/interfaces/level_zero.h"
#include "probe/devices/probing.h"

namespace uncuda::probe::devices {
namespace {

// Level Zero gives a list in two calls: its length, then its items.
template <typename Item>
std::vector<Item> list(const Api& api, auto symbol, auto... owner) {
  unsigned count = 0;
  if (!api.ask(symbol, owner..., &count, nullptr) || count == 0) {
    return {};
  }
  std::vector<Item> items(count);
  items.resize(api.ask(symbol, owner..., &count, items.data()) ? count : 0);
  return items;
}

void describe_memory(const Api& api, Handle handle, const Report& device) {
  std::uint64_t total = 0;
  for (const auto& memory :
       list<ze::MemoryProperties>(api, ze::kMemoryProperties, handle)) {
    total += memory.total;
    device["total_mb"].set(total / kMib);
  }
  // The modules include memory that the driver keeps from programs.
  std::uint64_t free = 0;
  for (Handle module : list<Handle>(api, ze::kMemoryModules, handle)) {
    if (ze::MemoryState state{}; api.ask(ze::kMemoryState, module, &state)) {
      free += state.free;
      device["free_mb"].set((free < total ? free : total) / kMib);
    }
  }
}

void probe_level_zero(Arguments) {
  const auto api = Api::open(library_files("level_zero"));
  if (!api) {
    return;
  }
  report_visibility({"ZE_AFFINITY_MASK"});
  api->require(ze::kInit, ze::kGpuOnly);
  int count = 0;
  for (Handle driver : list<Handle>(*api, ze::kDrivers)) {
    for (Handle handle : list<Handle>(*api, ze::kDevices, driver)) {
      ze::DeviceProperties properties{};
      api->require(ze::kDeviceProperties, handle, &properties);
      const Report device =
          report_device(count, vendor_of(properties.vendor_id), "gpu");
      report_count(++count);
      device["name"].set({properties.name, sizeof properties.name});
      if (ze::PciProperties pci{}; api->ask(ze::kPciProperties, handle, &pci)) {
        report_address(device, pci.domain, pci.bus, pci.device, pci.function);
      }
      if (ze::DriverProperties about{};
          api->ask(ze::kDriverProperties, driver, &about)) {
        // Its encoding is each driver's own.
        device["driver_version"].set(std::to_string(about.version));
      }
      describe_memory(*api, handle, device);
    }
  }
}

const Registration kLevelZero("level_zero", probe_level_zero);

}  // namespace
}  // namespace uncuda::probe::devices
