#include <algorithm>
#include <span>

#include "probe/installation/checks.h"

namespace uncuda::probe::installation {
namespace {

constexpr const char* kFolders[] = {
    "ASCEND_HOME_PATH", "ASCEND_OPP_PATH", "ASCEND_TOOLKIT_HOME", "CUDA_HOME",
    "CUDA_PATH",        "HIP_PATH",        "NEUWARE_HOME",        "ROCM_PATH"};
constexpr const char* kDeviceLists[] = {
    "ASCEND_RT_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
    "MLU_VISIBLE_DEVICES", "MUSA_VISIBLE_DEVICES"};
constexpr const char* kBlocking[] = {
    "ASCEND_LAUNCH_BLOCKING", "CUDA_LAUNCH_BLOCKING"};
constexpr const char* kNoPatch[] = {
    "ASCEND_COMPAT_NO_PATCH", "UNCUDA_NO_PATCH"};
constexpr const char* kOthers[] = {
    "CXX",
    "HSA_OVERRIDE_GFX_VERSION",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "PYTORCH_ALLOC_CONF",
    "PYTORCH_CUDA_ALLOC_CONF",
    "PYTORCH_NPU_ALLOC_CONF",
    "ROCR_VISIBLE_DEVICES",
    "UNCUDA_BACKEND",
    "UNCUDA_CACHE_DIR",
    "ZE_AFFINITY_MASK"};

std::string assignment(const char* name) {
  return std::string(name) + "=" + variable(name);
}

void warn(Checks& checks, const std::string& detail, const std::string& fix) {
  checks.push_back({"variables", Status::kWarning, detail, fix});
}

void check_folders(Checks& checks) {
  for (const char* name : kFolders) {
    if (!variable(name).empty() && !is_folder(variable(name))) {
      warn(
          checks, assignment(name) + " names no folder",
          "Correct it, or unset it.");
    }
  }
  for (const auto& [one, other] :
       {std::pair("CUDA_HOME", "CUDA_PATH"),
        std::pair("ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME")}) {
    std::error_code ignored;
    if (is_folder(variable(one)) && is_folder(variable(other)) &&
        !std::filesystem::equivalent(
            to_path(variable(one)), to_path(variable(other)), ignored)) {
      warn(
          checks,
          assignment(one) + " and " + assignment(other) +
              " name different toolkits",
          "Set both to the same folder.");
    }
  }
}

void check_device_lists(Checks& checks) {
  const char* cuda = "CUDA_VISIBLE_DEVICES";
  for (const char* name : kDeviceLists) {
    const std::string list = trimmed(variable(name));
    if (list == "-1" || (name == std::string_view(cuda) && list.empty() &&
                         platform::find_variable(name))) {
      warn(
          checks, assignment(name) + " hides every device",
          "Unset it, unless that is what you want.");
    } else if (
        !list.empty() && !variable(cuda).empty() &&
        split(list, ", ") != split(variable(cuda), ", ")) {
      warn(
          checks,
          assignment(name) + " and " + assignment(cuda) +
              " choose different devices",
          "Set only one of them.");
    }
  }
}

// Entries that do not exist are harmless, and vendors' own scripts add them.
void check_loader(Checks& checks) {
  for (const std::string& folder : split(variable("LD_LIBRARY_PATH"), ":")) {
    const std::vector<std::string> parts = split(folder, "/");
    if (!parts.empty() && (parts.back() == "stubs" || parts.back() == "stub") &&
        is_folder(folder)) {
      warn(
          checks,
          "LD_LIBRARY_PATH has " + folder +
              ", whose libraries are only for linking",
          "Take that folder off it.");
    }
  }
  for (const std::string& file : split(variable("LD_PRELOAD"), ": ")) {
    if (file.starts_with('/') && file.find('$') == std::string::npos &&
        !is_present(file)) {
      warn(
          checks, "LD_PRELOAD has " + file + ", which does not exist",
          "Take that file off it.");
    }
  }
}

void check_switches(
    std::span<const char* const> names, const char* effect, Checks& checks) {
  constexpr std::string_view kOn[] = {"1", "yes", "true", "on"};
  for (const char* name : names) {
    if (std::ranges::count(kOn, lowered(trimmed(variable(name)))) != 0) {
      warn(
          checks, assignment(name) + " " + effect,
          "Unset it, unless you are debugging.");
    }
  }
}

}  // namespace

std::map<std::string, std::string> relevant_variables() {
  using Names = std::span<const char* const>;
  std::map<std::string, std::string> values;
  for (const Names names :
       {Names(kFolders), Names(kDeviceLists), Names(kBlocking), Names(kNoPatch),
        Names(kOthers)}) {
    for (const char* name : names) {
      if (const auto value = platform::find_variable(name)) {
        values[name] = *value;
      }
    }
  }
  return values;
}

void check_variables(Checks& checks) {
  const std::size_t before = checks.size();
  check_folders(checks);
  check_device_lists(checks);
  check_loader(checks);
  check_switches(kBlocking, "makes the host wait for every kernel", checks);
  check_switches(kNoPatch, "switches uncuda off", checks);
  if (checks.size() == before) {
    checks.push_back(
        {"variables", Status::kOk, "no conflicts or dangling paths"});
  }
}

}  // namespace uncuda::probe::installation
