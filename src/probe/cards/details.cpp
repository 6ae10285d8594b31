#include "probe/cards/details.h"

#include <algorithm>

#include "probe/devices/interfaces/nvidia.h"

namespace uncuda::probe::cards {

const std::vector<Detail>& nvml_details() {
  constexpr bool kCompared = true;
  static const std::vector<Detail> details{
      {"uuid", Type::kText},
      {"vbios_version", Type::kText, kCompared},
      {"architecture", Type::kName, kCompared},
      {"compute_capability", Type::kText},
      {"sm_arch", Type::kText, kCompared},
      {"cuda_cores", Type::kNumber, kCompared},
      {"memory_bus_width_bits", Type::kNumber, kCompared},
      {"memory_reserved_mb", Type::kMegabytes, kCompared},
      {"bar1_total_mb", Type::kMegabytes, kCompared},
      {"bar1_used_mb", Type::kMegabytes},
      {"display_active", Type::kBoolean, kCompared},
      {"driver_model", Type::kName, kCompared},
      {"pci/bus_id", Type::kText},
      {"pci/domain", Type::kNumber},
      {"pci/bus", Type::kNumber},
      {"pci/device", Type::kNumber},
      {"pci/device_id", Type::kText, kCompared},
      {"pci/subsystem_id", Type::kText, kCompared},
      {"pci/link_gen_current", Type::kNumber},
      {"pci/link_gen_max", Type::kNumber, kCompared},
      {"pci/link_width_current", Type::kNumber, kCompared},
      {"pci/link_width_max", Type::kNumber, kCompared},
      {"pci/link_speed_mbps", Type::kNumber},
      {"clocks_mhz/graphics", Type::kNumber},
      {"clocks_mhz/sm", Type::kNumber},
      {"clocks_mhz/memory", Type::kNumber},
      {"clocks_mhz/graphics_max", Type::kNumber, kCompared},
      {"clocks_mhz/sm_max", Type::kNumber, kCompared},
      {"clocks_mhz/memory_max", Type::kNumber, kCompared},
      {"power_w/usage", Type::kNumber},
      {"power_w/limit", Type::kNumber, kCompared},
      {"temperature_c", Type::kNumber},
      {"fan_speed_percent", Type::kNumber},
      {"utilization_percent/gpu", Type::kNumber},
      {"utilization_percent/memory", Type::kNumber},
      {"unavailable", Type::kObject},
  };
  return details;
}

const std::vector<Detail>& cuda_attributes() {
  static const std::vector<Detail> details = [] {
    std::vector<Detail> all;
    for (const devices::Named& attribute : devices::cuda::kCardAttributes) {
      const std::string name = attribute.name;
      all.push_back({name, Type::kNumber, !name.starts_with("pci_")});
    }
    return all;
  }();
  return details;
}

std::string dotted(std::string path) {
  std::ranges::replace(path, '/', '.');
  return path;
}

}  // namespace uncuda::probe::cards
