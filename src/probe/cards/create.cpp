#include <array>
#include <ctime>
#include <stdexcept>

#include "probe/cards/cards.h"

namespace uncuda::probe::cards {
namespace {

std::string now_in_utc() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  std::strftime(
      text.data(), text.size(), "%FT%T+00:00", gmtime_r(&now, &parts));
  return text.data();
}

// An object of the given keys, each with the value at a path.
Json pick(
    const Json& source,
    std::initializer_list<std::pair<const char*, const char*>> fields) {
  Json picked = Json::object();
  for (const auto& [key, path] : fields) {
    picked[key] = at(source, path);
  }
  return picked;
}

Json gpu_section(const Json& device) {
  Json gpu = pick(
      device, {{"name", "name"},
               {"vendor", "vendor"},
               {"total_vram_mb", "total_mb"},
               {"compute_capability", "compute_capability"},
               {"major", "major"},
               {"minor", "minor"},
               {"multi_processor_count", "multi_processor_count"},
               {"source", "source"}});
  gpu["index"] = at(at(device, "indices"), text_at(device, "source") + "/");
  return gpu;
}

// vramsuite's fingerprints list their GPUs under NVML and torch.
Json devices_of(const Json& fingerprint) {
  if (!at(fingerprint, "devices").is_null()) {
    return at(fingerprint, "devices");
  }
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
                          {"multi_processor_count", "multi_processor_count"}});
      if (index == devices.size()) {
        devices.push_back(
            {{"vendor", "nvidia"},
             {"kind", "gpu"},
             {"usable", true},
             {"source", source},
             {"indices", {{source, index}}}});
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

// How CUDA's device was paired with NVML's.
const char* nvml_match(const Json& fingerprint, const Json& device) {
  if (at(device, "indices/nvml").is_null() ||
      at(device, "indices/cuda_driver").is_null()) {
    return "none";
  }
  if (!at(device, "pci_address").is_null()) {
    return "pci_bus_id";
  }
  return at(fingerprint, "nvml/device_count") == 1 ? "single_device"
                                                   : "index_fallback";
}

Json device_section(const Json& fingerprint, const Json& device) {
  Json section = pick(
      device, {{"cuda_device_index", "indices/cuda_driver"},
               {"nvml_device_index", "indices/nvml"}});
  section["nvml_match"] = nvml_match(fingerprint, device);
  section["nvml_system"] = pick(
      fingerprint,
      {{"driver_version", "nvml/driver_version"},
       {"cuda_driver_version_text", "nvml/cuda_driver_version_text"}});
  section["derived"] = pick(
      device, {{"theoretical_bandwidth_gb_s", "theoretical_bandwidth_gb_s"}});
  return section;
}

Json memory_section(const Json& fingerprint, const Json& device) {
  Json memory = pick(
      device, {{"driver_total_mb", "total_mb"},
               {"driver_free_at_scan_mb", "free_mb"},
               {"driver_used_at_scan_mb", "used_mb"},
               {"source", "source"}});
  memory["cuda_runtime_free_mb"] =
      at(fingerprint, "cuda_runtime/free_memory_mb");
  for (const char* key :
       {"process_allocatable_mb", "safe_allocatable_mb", "safety_margin_mb"}) {
    memory[key] = nullptr;
  }
  return memory;
}

}  // namespace

const Json& primary_device(const Json& devices) {
  const bool has_one =
      !at(devices, "0").is_null() && text_at(devices, "0/kind") != "cpu";
  return at(devices, has_one ? "0" : "none");
}

Json create(const Json& fingerprint) {
  if (!fingerprint.is_object()) {
    throw std::invalid_argument(
        std::string("a fingerprint is an object, not ") +
        fingerprint.type_name());
  }
  const Json devices = devices_of(fingerprint);
  const Json& device = primary_device(devices);
  return {
      {"schema", kSchema},
      {"generated_at", now_in_utc()},
      {"gpu", gpu_section(device)},
      {"device", device_section(fingerprint, device)},
      {"devices", devices},
      {"environment", at(fingerprint, "runtime")},
      {"stack", pick(
                    fingerprint, {{"torch_available", "torch/available"},
                                  {"torch_version", "torch/version"},
                                  {"cuda_available", "torch/cuda_available"},
                                  {"torch_cuda_version", "torch/cuda_version"},
                                  {"cuda_device_count", "torch/device_count"},
                                  {"nvml_available", "nvml/available"},
                                  {"nvml_error", "nvml/error"},
                                  {"nvml_device_count", "nvml/device_count"},
                                  {"cuda_runtime", "cuda_runtime"},
                                  {"cublas", "cublas"},
                                  {"cublaslt", "cublaslt"}})},
      {"memory", memory_section(fingerprint, device)},
      {"mpi", at(fingerprint, "mpi")},
      {"known_issues", Json::array()},
      {"meta",
       {{"created_by", "uncuda"}, {"status", nullptr}, {"notes", nullptr}}}};
}

}  // namespace uncuda::probe::cards
