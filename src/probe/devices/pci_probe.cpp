// Hardware as the system lists it, with or without a driver.
#include <cstdio>

#include "probe/devices/probing.h"

namespace uncuda::probe::devices {
namespace {

constexpr unsigned kDisplayClass = 0x03;
constexpr unsigned kAcceleratorClass = 0x12;

// Empty for what cannot compute. Other BMCs' and hypervisors' displays have
// vendor ids that `vendor_of` does not know.
std::string_view kind_of(
    std::string_view vendor, unsigned id, unsigned pci_class) {
  if (pci_class == kDisplayClass) {
    constexpr unsigned kEs1000 = 0x515e;
    const bool is_bmc =
        vendor == "huawei" || (vendor == "amd" && id == kEs1000);
    return is_bmc ? "" : "gpu";
  }
  if (vendor == "cambricon") {
    return "mlu";
  }
  if (pci_class != kAcceleratorClass) {
    return "";
  }
  return vendor == "amd" ? "gpu" : vendor == "huawei" ? "npu" : "accelerator";
}

void probe_pci(Arguments) {
  result()["found"].set(false);
  report_count(0);
  const auto listed = platform::pci_devices();
  result()["found"].set(true);
  int count = 0;
  for (const platform::PciDevice& pci : listed) {
    const std::string_view vendor = vendor_of(pci.vendor_id);
    const std::string_view kind = kind_of(vendor, pci.id, pci.base_class);
    if (vendor.empty() || kind.empty()) {
      continue;
    }
    const Report device = report_device(count, vendor, kind);
    report_count(++count);
    report_address(device, pci.address.c_str());
    Text name;
    std::snprintf(
        name.data, Text::kCapacity, "PCI device %04x:%04x", pci.vendor_id,
        pci.id);
    device["name"].set(name.data);
    device["kernel_driver"].set(pci.driver);
  }
  for (const auto& [vendor, file] : platform::denied_device_files()) {
    result()["denied"][vendor].set(file);
  }
}

// It goes by the name of what it reads, on Linux and on Windows.
const Registration kSysfs("sysfs", probe_pci);
const Registration kSetupApi("setupapi", probe_pci);

}  // namespace
}  // namespace uncuda::probe::devices
