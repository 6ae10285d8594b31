#include "probe/devices/nvml_details.h"

#include <algorithm>
#include <cstdio>
#include <span>

#include "probe/devices/interfaces/nvidia.h"

namespace uncuda::probe::devices {
namespace {

// The number stands for a name that is newer than our table.
void report_named(
    const Report& report, std::span<const Named> names, std::int64_t value) {
  const auto found = std::ranges::find(names, value, &Named::value);
  if (found != names.end()) {
    report.set(found->name);
  } else {
    report.set(value);
  }
}

std::string pci_id_text(unsigned id) {
  Text text;
  std::snprintf(text.data, Text::kCapacity, "0x%08x", id);
  return text.data;
}

class NvmlDetails {
 public:
  NvmlDetails(const Api& api, Handle device, const Report& report)
      : queries_(api, report), device_(device), report_(report) {}

  void identity() const {
    text(nvml::kUuid, report_["uuid"]);
    text(nvml::kVbios, report_["vbios_version"]);
    if (unsigned code = 0; queries_.ask(nvml::kArchitecture, device_, &code)) {
      report_named(report_["architecture"], nvml::kArchitectures, code);
    }
    if (int major = 0, minor = 0;
        queries_.ask(nvml::kCapability, device_, &major, &minor)) {
      report_["compute_capability"].set(dotted({major, minor}));
      report_["sm_arch"].set(
          "sm_" + std::to_string(major) + std::to_string(minor));
    }
    number(nvml::kCores, report_["cuda_cores"]);
    if (int state = 0; queries_.ask(nvml::kDisplayActive, device_, &state)) {
      report_["display_active"].set(state != 0);
    }
    if (int current = 0, pending = 0;
        queries_.ask(nvml::kDriverModel, device_, &current, &pending)) {
      report_named(report_["driver_model"], nvml::kDriverModels, current);
    }
  }

  void memory() const {
    number(nvml::kBusBits, report_["memory_bus_width_bits"]);
    nvml::MemoryV2 detailed{};
    detailed.version = nvml::kMemoryV2Version;
    if (queries_.ask(nvml::kMemoryV2, device_, &detailed)) {
      report_["memory_reserved_mb"].set(detailed.reserved / kMib);
    }
    if (nvml::Memory bar1{}; queries_.ask(nvml::kBar1, device_, &bar1)) {
      report_["bar1_total_mb"].set(bar1.total / kMib);
      report_["bar1_used_mb"].set(bar1.used / kMib);
    }
  }

  void link() const {
    const Report report = report_["pci"];
    if (nvml::Pci pci{}; queries_.ask(nvml::kPci, device_, &pci)) {
      report["bus_id"].set(std::string_view(pci.address, sizeof pci.address));
      report["domain"].set(pci.domain);
      report["bus"].set(pci.bus);
      report["device"].set(pci.device);
      report["device_id"].set(pci_id_text(pci.device_id));
      report["subsystem_id"].set(pci_id_text(pci.subsystem_id));
    }
    number(nvml::kLinkGeneration, report["link_gen_current"]);
    number(nvml::kMaxLinkGeneration, report["link_gen_max"]);
    number(nvml::kLinkWidth, report["link_width_current"]);
    number(nvml::kMaxLinkWidth, report["link_width_max"]);
    number(nvml::kLinkSpeed, report["link_speed_mbps"]);
  }

  void load() const {
    const Report clocks = report_["clocks_mhz"];
    for (const auto& [clock, name] : nvml::kClocks) {
      number(nvml::kClock, clocks[name], clock);
      number(nvml::kMaxClock, clocks[name + std::string("_max")], clock);
    }
    watts(nvml::kMilliwatts, report_["power_w"]["usage"]);
    watts(nvml::kMaxMilliwatts, report_["power_w"]["limit"]);
    number(nvml::kTemperature, report_["temperature_c"], nvml::kGpuSensor);
    number(nvml::kFanSpeed, report_["fan_speed_percent"]);
    if (nvml::Utilization busy{};
        queries_.ask(nvml::kUtilization, device_, &busy)) {
      report_["utilization_percent"]["gpu"].set(busy.gpu);
      report_["utilization_percent"]["memory"].set(busy.memory);
    }
  }

 private:
  void number(auto symbol, const Report& report, auto... selector) const {
    if (unsigned value = 0;
        queries_.ask(symbol, device_, selector..., &value)) {
      report.set(value);
    }
  }

  void watts(nvml::Gauge symbol, const Report& report) const {
    if (unsigned milliwatts = 0; queries_.ask(symbol, device_, &milliwatts)) {
      report.set(milliwatts / 1000.0);
    }
  }

  void text(auto symbol, const Report& report) const {
    if (Text it; queries_.ask(symbol, device_, it.data, Text::kCapacity)) {
      report.set(it.data);
    }
  }

  NvmlQueries queries_;
  Handle device_;
  const Report& report_;
};

}  // namespace

void NvmlQueries::report_failure(
    const std::string& call, std::optional<int> status) const {
  if (!status) {
    failures_[call].set("missing_symbol");
    return;
  }
  const std::string reason = api_.text(nvml::kErrorText, *status);
  failures_[call].set(
      (reason.empty() ? "unknown" : reason) + " (code " +
      std::to_string(*status) + ")");
}

void report_nvml_details(const Api& api, Handle device, const Report& report) {
  const NvmlDetails details(api, device, report);
  details.identity();
  details.memory();
  details.link();
  details.load();
}

}  // namespace uncuda::probe::devices
