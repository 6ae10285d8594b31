#include <array>
#include <chrono>
#include <cstdio>
#include <stdexcept>

#include "probe/cards/cards.h"
#include "probe/cards/details.h"
#include "probe/cards/sources.h"

namespace uncuda::probe::cards {
namespace {

std::string now_in_utc() {
  namespace chrono = std::chrono;
  const auto now = chrono::floor<chrono::seconds>(chrono::system_clock::now());
  const auto midnight = chrono::floor<chrono::days>(now);
  const chrono::year_month_day date(midnight);
  const auto seconds = static_cast<int>((now - midnight).count());
  std::array<char, 64> text{};
  std::snprintf(
      text.data(), text.size(), "%04d-%02u-%02uT%02d:%02d:%02d+00:00",
      static_cast<int>(date.year()), static_cast<unsigned>(date.month()),
      static_cast<unsigned>(date.day()), seconds / 3600, seconds / 60 % 60,
      seconds % 60);
  return text.data();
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

// `known` with null for each detail that it lacks. Null if nothing is known.
Json filled(const Json& known, const std::vector<Detail>& details) {
  if (!known.is_object()) {
    return nullptr;
  }
  Json whole = Json::object();
  for (const Detail& detail : details) {
    whole[Json::json_pointer("/" + detail.path)] =
        detail.type == Type::kObject ? Json::object() : Json();
  }
  whole.update(known, true);
  return whole;
}

Json nvml_system(const Json& fingerprint) {
  // vramsuite keeps these apart from the rest of NVML's answers.
  const Json& apart = at(fingerprint, "nvml/system");
  const Json& source = apart.is_object() ? apart : at(fingerprint, "nvml");
  Json system = Json::object();
  for (const char* key :
       {"driver_version", "nvml_version", "cuda_driver_version",
        "cuda_driver_version_text"}) {
    system[key] = at(source, key);
  }
  const Json& failures = at(source, "unavailable");
  system["unavailable"] = failures.is_object() ? failures : Json::object();
  return system;
}

Json derived_section(const Json& device) {
  Json derived = pick(
      device, {{"theoretical_bandwidth_gb_s", "theoretical_bandwidth_gb_s"}});
  const auto bytes =
      integer_at(device, "cuda_attributes/max_shared_memory_per_block_optin");
  derived["max_shared_memory_per_block_optin_kb"] =
      bytes && *bytes > 0 ? Json(static_cast<double>(*bytes) / 1024) : Json();
  return derived;
}

Json device_section(const Json& fingerprint, const Json& device) {
  Json section = pick(
      device, {{"cuda_device_index", "indices/cuda_driver"},
               {"nvml_device_index", "indices/nvml"}});
  section["nvml_match"] = nvml_match(fingerprint, device);
  section["nvml"] = filled(at(device, "nvml"), nvml_details());
  section["nvml_system"] = nvml_system(fingerprint);
  section["cuda_attributes"] =
      filled(at(device, "cuda_attributes"), cuda_attributes());
  section["derived"] = derived_section(device);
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
  const Json& listed = at(fingerprint, "devices");
  const Json devices =
      listed.is_null() ? vramsuite_devices(fingerprint) : listed;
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
