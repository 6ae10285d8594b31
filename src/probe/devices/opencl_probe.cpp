#include "probe/devices/interfaces/opencl.h"
#include "probe/devices/probing.h"

namespace uncuda::probe::devices {
namespace {

std::vector<Handle> devices_of(const Api& api, Handle platform) {
  unsigned count = 0;
  if (!api.ask(cl::kDevices, platform, cl::kAllDevices, 0, nullptr, &count)) {
    return {};
  }
  std::vector<Handle> handles(count);
  api.require(
      cl::kDevices, platform, cl::kAllDevices, count, handles.data(), nullptr);
  return handles;
}

void describe(const Api& api, Handle handle, int index) {
  const auto read = [&](unsigned key, auto& value) {
    return api.ask(cl::kInfo, handle, key, sizeof value, &value, nullptr);
  };
  std::uint64_t type = 0;
  unsigned vendor = 0;
  read(cl::kType, type);
  read(cl::kVendorId, vendor);
  const Report device =
      (type & cl::kCpu) != 0
          ? report_device(index, "cpu", "cpu")
          : report_device(
                index, vendor_of(vendor),
                (type & cl::kGpu) != 0 ? "gpu" : "accelerator");
  if (Text name; read(cl::kName, name.data)) {
    device["name"].set({name.data, Text::kCapacity});
  }
  if (Text version; read(cl::kDriverVersion, version.data)) {
    device["driver_version"].set({version.data, Text::kCapacity});
  }
  if (std::uint64_t total = 0; read(cl::kTotalMemory, total)) {
    device["total_mb"].set(total / kMib);
  }
  if (cl::Pci pci{}; read(cl::kPci, pci)) {
    report_address(device, pci.domain, pci.bus, pci.device, pci.function);
  }
}

void probe_opencl(Arguments) {
  const auto api = Api::open(library_files("opencl"));
  if (!api) {
    return;
  }
  unsigned platform_count = 0;
  api->require(cl::kPlatforms, 0, nullptr, &platform_count);
  std::vector<Handle> platforms(platform_count);
  api->require(cl::kPlatforms, platform_count, platforms.data(), nullptr);
  int count = 0;
  for (Handle platform : platforms) {
    for (Handle handle : devices_of(*api, platform)) {
      describe(*api, handle, count);
      report_count(++count);
    }
  }
}

const Registration kOpenCl("opencl", probe_opencl);

}  // namespace
}  // namespace uncuda::probe::devices
