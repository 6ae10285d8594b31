#include <algorithm>

#include "probe/installation/cann.h"
#include "probe/installation/checks.h"
#include "probe/parts.h"

namespace uncuda::probe::installation {
namespace {

const char* name_of(Status status) {
  constexpr const char* kNames[] = {"ok", "warning", "error", "skipped"};
  return kNames[static_cast<int>(status)];
}

// "C++ compiler" becomes "installation-c-compiler".
std::string finding_code(const std::string& topic) {
  std::string code = "installation";
  for (const std::string& word : split(topic, " +_")) {
    code += "-" + word;
  }
  return lowered(code);
}

Json or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

}  // namespace

Json examine(
    const Context& context, const Json& devices, const Runner& runner,
    Findings& findings) {
  const auto home = cann::find_home();
  const Versions versions{
      text_at(context, "python/version"),
      text_at(context, "packages/torch/version"),
      text_at(context, "packages/torch_npu/version"),
      home ? cann::version_in(*home) : ""};
  const bool has_npu = std::any_of(
      devices.begin(), devices.end(),
      [](const Json& device) { return text_at(device, "vendor") == "huawei"; });

  Checks checks;
  if (has_npu || !at(context, "packages/torch_npu").is_null()) {
    check_cann(home, has_npu, checks);
    // A C++ caller has no Python to ask about.
    if (!versions.python.empty()) {
      check_versions(versions, checks);
    }
  } else {
    checks.push_back(
        {"Ascend", Status::kSkipped, "neither an NPU nor torch_npu was found"});
  }
  const Names compiler = check_compiler(runner, checks);
  check_variables(checks);
  const Json cache = check_cache(checks);

  Json listed = Json::array();
  for (const auto& [topic, status, detail, fix] : checks) {
    listed.push_back(
        {{"topic", topic},
         {"status", name_of(status)},
         {"detail", detail},
         {"fix", fix}});
    if (status == Status::kWarning || status == Status::kError) {
      findings.push_back(
          {status == Status::kError ? Level::kError : Level::kWarning,
           finding_code(topic), detail, fix});
    }
  }
  return {
      {"checks", listed},
      {"cann_home", or_null(home.value_or(""))},
      {"versions",
       {{"python", or_null(versions.python)},
        {"torch", or_null(versions.torch)},
        {"torch_npu", or_null(versions.torch_npu)},
        {"cann", or_null(versions.cann)},
        {"ascend_driver", or_null(cann::driver_version(home))}}},
      {"compiler", compiler},
      {"variables", relevant_variables()},
      {"cache", cache}};
}

}  // namespace uncuda::probe::installation
