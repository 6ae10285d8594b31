#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <set>

#include "probe/devices/probing.h"

namespace uncuda::probe::devices {
namespace {

namespace fs = std::filesystem;

constexpr unsigned kDisplayClass = 0x03;
constexpr unsigned kAcceleratorClass = 0x12;

unsigned read_number(const fs::path& file) {
  unsigned number = 0;
  std::ifstream(file) >> std::hex >> number;
  return number;
}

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

void report_denied_nodes() {
  for (const auto& [vendor, node] :
       {std::pair{"nvidia", "/dev/nvidiactl"},
        {"amd", "/dev/kfd"},
        {"intel", "/dev/dri/renderD128"},
        {"huawei", "/dev/davinci_manager"},
        {"cambricon", "/dev/cambricon_ctl"}}) {
    if (access(node, R_OK | W_OK) != 0 && errno == EACCES) {
      result()["denied"][vendor].set(node);
    }
  }
}

void probe_sysfs(Arguments) {
  const std::string root = variable("UNCUDA_SYSFS_ROOT");
  const fs::path bus =
      fs::path(root.empty() ? "/sys" : root) / "bus/pci/devices";
  std::error_code error;
  const fs::directory_iterator listing(bus, error);
  result()["found"].set(!error);
  report_count(0);
  if (error) {
    throw std::runtime_error(bus.string() + ": " + error.message());
  }
  int count = 0;
  for (const fs::path& folder :
       std::set<fs::path>(begin(listing), end(listing))) {
    const unsigned vendor_id = read_number(folder / "vendor");
    const unsigned id = read_number(folder / "device");
    const std::string_view vendor = vendor_of(vendor_id);
    const std::string_view kind =
        kind_of(vendor, id, read_number(folder / "class") >> 16);
    if (vendor.empty() || kind.empty()) {
      continue;
    }
    const Report device = report_device(count, vendor, kind);
    report_count(++count);
    report_address(device, folder.filename().c_str());
    Text name;
    std::snprintf(
        name.data, Text::kCapacity, "PCI device %04x:%04x", vendor_id, id);
    device["name"].set(name.data);
    device["kernel_driver"].set(
        fs::read_symlink(folder / "driver", error).filename().string());
  }
  report_denied_nodes();
}

const Registration kSysfs("sysfs", probe_sysfs);

}  // namespace
}  // namespace uncuda::probe::devices
