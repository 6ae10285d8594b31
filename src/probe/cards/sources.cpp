#include "probe/cards/sources.h"

#include <algorithm>
#include <charconv>

#include "probe/devices/nvidia_bandwidth.h"

namespace uncuda::probe::cards {
namespace {

Json unknown_gpu(const std::string& source) {
  return {
      {"vendor", "nvidia"},
      {"kind", "gpu"},
      {"usable", true},
      {"source", source}};
}

Json listed_gpus(const Json& fingerprint) {
  Json devices = Json::array();
  for (const std::string source : {"nvml", "torch"}) {
    const Json& listed = at(fingerprint, source + "/devices");
    const char* flag = source == "nvml" ? "/available" : "/cuda_available";
    if (!listed.is_array() || at(fingerprint, source + flag) == false) {
      continue;
    }
    for (std::size_t index = 0; index < listed.size(); ++index) {
      const Json entry = pick(
          listed[index], {{"name", "name"},
                          {"total_mb", "total_vram_mb"},
                          {"free_mb", "free_vram_mb"},
                          {"used_mb", "used_vram_mb"},
                          {"compute_capability", "compute_capability"},
                          {"major", "major"},
                          {"minor", "minor"},
                          {"multi_processor_count", "multi_processor_count"},
                          {"nvml", "details"}});
      if (index == devices.size()) {
        devices.push_back(unknown_gpu(source));
        devices[index]["indices"][source] = index;
      } else if (at(devices[index], "name") != at(entry, "name")) {
        // The two number their GPUs differently.
        continue;
      }
      for (const auto& [key, value] : entry.items()) {
        if (at(devices[index], key).is_null()) {
          devices[index][key] = value;
        }
      }
    }
  }
  return devices;
}

void fill_capability(Json& device, std::int64_t major, std::int64_t minor) {
  device["compute_capability"] =
      std::to_string(major) + "." + std::to_string(minor);
  device["major"] = major;
  device["minor"] = minor;
}

// NVML outranks the other sources.
void take_nvml_capability(Json& device) {
  const std::string text = text_at(device, "nvml/compute_capability");
  const std::size_t dot = text.find('.');
  if (dot != std::string::npos) {
    int major = 0;
    int minor = 0;
    std::from_chars(text.data(), text.data() + dot, major);
    std::from_chars(text.data() + dot + 1, text.data() + text.size(), minor);
    fill_capability(device, major, minor);
  }
}

bool is_at_address(const Json& device, const Json& attributes) {
  const auto agree = [&](const std::string& part) {
    const auto number = integer_at(device, "nvml/pci/" + part);
    return number && number == integer_at(attributes, "pci_" + part + "_id");
  };
  return agree("domain") && agree("bus") && agree("device");
}

// CUDA's device goes first, since it is the one that a card describes.
void add_cuda_device(Json& devices, const Json& fingerprint) {
  const bool has_driver = is_true(fingerprint, "cuda_driver/available");
  const char* source = has_driver ? "cuda_driver" : "cuda_runtime";
  const Json& cuda = at(fingerprint, source);
  const Json& attributes = at(cuda, "attributes");
  if (!attributes.is_object()) {
    return;
  }
  if (devices.empty()) {
    devices.push_back(unknown_gpu(source));
  }
  const auto match = std::find_if(
      devices.begin(), devices.end(),
      [&](const Json& it) { return is_at_address(it, attributes); });
  if (match != devices.end()) {
    (*match)["pci_address"] = Json(at(*match, "nvml/pci/bus_id"));
    std::rotate(devices.begin(), match, std::next(match));
  }
  Json& device = devices[0];
  device["indices"]["cuda_driver"] =
      at(cuda, has_driver ? "device_index" : "current_device");
  device["cuda_attributes"] = attributes;
  const auto number = [&](const char* key) {
    return integer_at(attributes, key).value_or(0);
  };
  if (const auto major = number("compute_capability_major")) {
    fill_capability(device, major, number("compute_capability_minor"));
  }
  if (const auto count = number("multiprocessor_count")) {
    device["multi_processor_count"] = count;
  }
  if (const double bandwidth = probe::devices::bandwidth_gb_s(
          number("memory_clock_rate_khz"),
          number("global_memory_bus_width_bits"));
      bandwidth > 0) {
    device["theoretical_bandwidth_gb_s"] = bandwidth;
  }
}

}  // namespace

Json vramsuite_devices(const Json& fingerprint) {
  Json devices = listed_gpus(fingerprint);
  add_cuda_device(devices, fingerprint);
  for (Json& device : devices) {
    take_nvml_capability(device);
  }
  return devices;
}

}  // namespace uncuda::probe::cards
