#include <algorithm>
#include <tuple>

#include "probe/parts.h"

namespace uncuda::probe::devices {
namespace {

struct Source {
  const char* name;
  // Whether a device that it lists counts as usable.
  bool computes;
};

// Best first; the later ones only fill gaps.
constexpr Source kSources[] = {
    {"nvml", false},    {"cuda_driver", true}, {"cuda_runtime", true},
    {"hip", true},      {"rocm_smi", false},   {"dcmi", false},
    {"ascendcl", true}, {"cndev", true},       {"level_zero", true},
    {"metal", true},    {"cpu", true},         {"opencl", true},
    {"sysfs", false},   {"setupapi", false}};

using Devices = std::vector<Json>;

bool share(const Json& left, const Json& right, const char* key) {
  return !at(left, key).is_null() && at(left, key) == at(right, key);
}

bool both_have(const Json& left, const Json& right, const char* key) {
  return !at(left, key).is_null() && !at(right, key).is_null();
}

bool is_same(const Json& device, const Json& entry) {
  if (const auto index = integer_at(entry, "nvml_index");
      index && index == integer_at(device, "indices/nvml")) {
    return true;
  }
  if (both_have(device, entry, "logical_id")) {
    return share(device, entry, "logical_id");
  }
  return share(device, entry, "pci_address") ||
         (at(device, "kind") == "cpu" && at(entry, "kind") == "cpu");
}

// Whether nothing tells them apart, for want of an address.
bool may_be_same(const Json& device, const Json& entry, const Source& source) {
  return share(device, entry, "vendor") && share(device, entry, "kind") &&
         !at(device, "indices").contains(source.name) &&
         !both_have(device, entry, "pci_address") &&
         !both_have(device, entry, "logical_id");
}

Json unknown_device() {
  Json device;
  for (const char* key :
       {"vendor", "kind", "name", "pci_address", "total_mb", "free_mb",
        "used_mb", "driver_version", "source"}) {
    device[key] = nullptr;
  }
  device["usable"] = false;
  device["sources"] = Json::array();
  device["indices"] = Json::object();
  return device;
}

void absorb(Json& device, const Json& entry, const Source& source) {
  if (device["indices"].contains(source.name)) {
    return;
  }
  for (const auto& [key, value] : entry.items()) {
    const bool is_blank = value.is_string() && text_at(entry, key).empty();
    if (key != "index" && key != "nvml_index" && at(device, key).is_null() &&
        !is_blank) {
      device[key] = value;
    }
  }
  device["usable"] = source.computes || is_true(device, "usable");
  device["sources"].push_back(source.name);
  device["source"] = Json(device["sources"][0]);
  device["indices"][source.name] = at(entry, "index");
}

void absorb_by_likeness(
    Devices& devices, const Devices& entries, const Source& source) {
  for (Json entry : entries) {
    const auto is_candidate = [&](const Json& device) {
      return may_be_same(device, entry, source);
    };
    auto match = std::ranges::find_if(devices, [&](const Json& device) {
      return is_candidate(device) && share(device, entry, "name");
    });
    if (match == devices.end()) {
      match = std::ranges::find_if(devices, is_candidate);
    }
    if (match == devices.end()) {
      absorb(devices.emplace_back(unknown_device()), entry, source);
      continue;
    }
    // Among several, the pairing keeps the count right but proves no address.
    if (std::ranges::count_if(
            entries,
            [&](const Json& other) { return share(entry, other, "vendor"); }) >
            1 ||
        std::ranges::count_if(devices, is_candidate) > 1) {
      entry.erase("pci_address");
    }
    absorb(*match, entry, source);
  }
}

void absorb_source(Devices& devices, const Json& result, const Source& source) {
  Devices unmatched;
  int position = 0;
  for (Json entry : at(result, "devices")) {
    entry.emplace("index", position++);
    // CUDA's libraries give the CUDA version under this name, as a number.
    if (at(result, "driver_version").is_string()) {
      entry.emplace("driver_version", text_at(result, "driver_version"));
    }
    const auto is_entry = [&](const Json& other) {
      return is_same(other, entry);
    };
    if (const auto match = std::ranges::find_if(devices, is_entry);
        match != devices.end()) {
      absorb(*match, entry, source);
    } else if (std::ranges::none_of(unmatched, is_entry)) {
      unmatched.push_back(entry);
    }
  }
  absorb_by_likeness(devices, unmatched, source);
}

void complete(Json& device, const Json& host) {
  if (is_true(device, "integrated") && !at(host, "free_mb").is_null()) {
    device["total_mb"] = at(host, "total_mb");
    device["free_mb"] = at(host, "free_mb");
    device["used_mb"] = nullptr;
  }
  const auto total = integer_at(device, "total_mb");
  const auto free = integer_at(device, "free_mb");
  if (total && free && device["used_mb"].is_null()) {
    device["used_mb"] = std::max<std::int64_t>(*total - *free, 0);
  }
  if (device["kind"] == "cpu") {
    // The only driver that it can have is an OpenCL platform's.
    device["driver_version"] = nullptr;
    device.emplace("half_instructions", Json::array());
  }
  for (const char* key : {"vendor", "name"}) {
    if (device[key].is_null()) {
      device[key] = "unknown";
    }
  }
}

// Usable accelerators as their compute API numbers them, other ones, the CPU.
std::tuple<bool, int, std::int64_t> place_of(const Json& device) {
  const bool is_cpu = at(device, "kind") == "cpu";
  int rank = 0;
  for (const Source& source : kSources) {
    if (const auto index = integer_at(at(device, "indices"), source.name);
        index && source.computes) {
      return {is_cpu, rank, *index};
    }
    ++rank;
  }
  return {is_cpu, rank, 0};
}

}  // namespace

Json merge(const Json& probes) {
  Devices devices;
  for (const Source& source : kSources) {
    absorb_source(devices, at(probes, source.name), source);
  }
  std::multimap<decltype(place_of({})), Json> ordered;
  for (Json& device : devices) {
    complete(device, at(probes, "cpu/devices/0"));
    ordered.emplace(place_of(device), device);
  }
  Json merged = Json::array();
  for (const auto& [place, device] : ordered) {
    merged.push_back(device);
  }
  return merged;
}

}  // namespace uncuda::probe::devices
