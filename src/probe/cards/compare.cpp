#include <algorithm>
#include <array>

#include "probe/cards/cards.h"
#include "probe/cards/details.h"

namespace uncuda::probe::cards {
namespace {

struct Row {
  std::string section;
  std::string field;
  std::string path;
};

// vramsuite's rows, which every comparison has.
const std::vector<Row> kRows{
    {"Runtime", "OS", "environment/os_name"},
    {"Runtime", "Platform", "environment/platform"},
    {"Runtime", "Python Version", "environment/python_version"},
    {"Runtime", "WSL", "environment/is_wsl"},
    {"Runtime", "Container", "environment/is_container"},
    {"GPU", "Name", "gpu/name"},
    {"GPU", "Total VRAM MB", "gpu/total_vram_mb"},
    {"GPU", "Compute Capability", "gpu/compute_capability"},
    {"GPU", "Source", "gpu/source"},
    {"Memory", "Driver Total MB", "memory/driver_total_mb"},
    {"Memory", "Driver Free at Scan MB", "memory/driver_free_at_scan_mb"},
    {"Memory", "Driver Used at Scan MB", "memory/driver_used_at_scan_mb"},
    {"Memory", "Process Allocatable MB", "memory/process_allocatable_mb"},
    {"Memory", "Safe Allocatable MB", "memory/safe_allocatable_mb"},
    {"Memory", "Safety Margin MB", "memory/safety_margin_mb"},
    {"Memory", "Source", "memory/source"},
    {"Probe", "Available", "probe/available"},
    {"Probe", "Backend", "probe/backend"},
    {"Probe", "Attempted MB", "probe/attempted_mb"},
    {"Probe", "Allocated MB", "probe/allocated_mb"},
    {"Probe", "Safe Allocatable MB", "probe/safe_allocatable_mb"},
    {"Probe", "Safety Margin MB", "probe/safety_margin_mb"},
    {"Probe", "Error", "probe/error"},
    {"Risk", "Available", "risk_estimate/available"},
    {"Risk", "Required MB", "risk_estimate/required_mb"},
    {"Risk", "Available MB", "risk_estimate/available_mb"},
    {"Risk", "Availability Source", "risk_estimate/availability_source"},
    {"Risk", "Remaining MB", "risk_estimate/remaining_mb"},
    {"Risk", "Usage Ratio", "risk_estimate/usage_ratio"},
    {"Risk", "Risk Level", "risk_estimate/risk_level"},
};

// These appear only where the cards differ.
std::vector<Row> further_rows(const Json& left, const Json& right) {
  std::vector<Row> rows{
      {"Stack", "torch", "stack/torch_version"},
      {"Stack", "CUDA Runtime", "stack/cuda_runtime/runtime_version_text"},
      {"Stack", "cuBLAS", "stack/cublas/version_text"}};
  const auto add_details = [&](const char* section, const std::string& root,
                               const std::vector<Detail>& details) {
    // That one card is too old to have them is no difference between machines.
    if (at(left, root).is_null() || at(right, root).is_null()) {
      return;
    }
    for (const Detail& detail : details) {
      if (detail.is_compared) {
        rows.push_back(
            {section, dotted(detail.path), root + "/" + detail.path});
      }
    }
  };
  add_details("NVML", "device/nvml", nvml_details());
  add_details("CUDA", "device/cuda_attributes", cuda_attributes());
  if (!at(left, "devices").is_array() || !at(right, "devices").is_array()) {
    return rows;
  }
  rows.push_back({"MPI", "Name", "mpi/name"});
  rows.push_back({"MPI", "Version", "mpi/version"});
  rows.push_back({"MPI", "GPU Aware", "mpi/gpu_aware"});
  const auto count =
      std::max(at(left, "devices").size(), at(right, "devices").size());
  for (std::size_t index = 0; index < count; ++index) {
    const std::string section = "Device " + std::to_string(index);
    const std::string path = "devices/" + std::to_string(index);
    rows.push_back({section, "Name", path + "/name"});
    rows.push_back({section, "Total MB", path + "/total_mb"});
    rows.push_back({section, "Driver", path + "/driver_version"});
    rows.push_back({section, "Usable", path + "/usable"});
  }
  return rows;
}

Json difference(const Json& left, const Json& right) {
  if (left.is_number_integer() && right.is_number_integer() &&
      integer_at(left, "") && integer_at(right, "")) {
    return right.get<std::int64_t>() - left.get<std::int64_t>();
  }
  return left.is_number() && right.is_number()
             ? Json(right.get<double>() - left.get<double>())
             : Json();
}

}  // namespace

Json compare(const Json& left, const Json& right) {
  Json rows = Json::array();
  int changes = 0;
  const auto add = [&](const Row& row, bool even_if_equal) {
    const Json& before = at(left, row.path);
    const Json& after = at(right, row.path);
    const bool changed = before != after;
    changes += changed ? 1 : 0;
    if (changed || even_if_equal) {
      rows.push_back(
          {{"section", row.section},
           {"field", row.field},
           {"left", before},
           {"right", after},
           {"delta", difference(before, after)},
           {"changed", changed}});
    }
  };
  for (const Row& row : kRows) {
    add(row, true);
  }
  for (const Row& row : further_rows(left, right)) {
    add(row, false);
  }
  return {
      {"changed", changes > 0},
      {"total_rows", rows.size()},
      {"changed_rows", changes},
      {"rows", rows}};
}

}  // namespace uncuda::probe::cards
