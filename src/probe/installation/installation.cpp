#include <wordexp.h>

#include <algorithm>

#include "probe/installation/cann.h"
#include "probe/installation/checks.h"
#include "probe/installation/host.h"
#include "probe/parts.h"

namespace uncuda::probe::installation {
namespace {

// As python/uncuda/_build/toolchain.py chooses it. Empty if there is none.
std::vector<std::string> find_compiler() {
  const std::string named = variable("CXX");
  if (named.empty()) {
    for (const char* name : {"c++", "g++", "clang++"}) {
      if (find_program(name)) {
        return {name};
      }
    }
    return {};
  }
  wordexp_t words{};
  if (wordexp(named.c_str(), &words, WRDE_NOCMD) != 0) {
    return {};
  }
  std::vector<std::string> command(
      words.we_wordv, words.we_wordv + words.we_wordc);
  wordfree(&words);
  if (!command.empty() && !find_program(command[0])) {
    command.clear();
  }
  return command;
}

Check check_compiler(std::vector<std::string> command) {
  const std::string topic = "C++ compiler";
  const std::string fix =
      "Install g++ 11 or later, or name one in CXX; the virtual GPU needs it.";
  if (command.empty()) {
    const std::string named = variable("CXX");
    return {
        topic, Status::kWarning,
        "no C++ compiler was found (looked for " +
            (named.empty() ? "c++, g++ and clang++" : "CXX=" + named) + ")",
        fix};
  }
  const std::string name = command[0];
  command.insert(command.begin(), "compiler");
  const Json results = Runner().run({{"compiler", command}});
  const Json& result = at(results, "compiler");
  if (!is_true(result, "runs")) {
    return {
        topic, Status::kWarning, "the C++ compiler " + name + " does not run",
        fix};
  }
  const auto lines = split(text_at(result, "process/output"), "\r\n");
  const std::string version = lines.empty() ? name : lines[0];
  return is_true(result, "has_cxx20")
             ? Check{topic, Status::kOk, version}
             : Check{
                   topic, Status::kWarning, version + " cannot compile C++20",
                   fix};
}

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
  std::ranges::transform(code, code.begin(), [](unsigned char letter) {
    return std::tolower(letter);
  });
  return code;
}

Json or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

}  // namespace

Json examine(const Context& context, const Json& devices, Findings& findings) {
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
  const std::vector<std::string> compiler = find_compiler();
  const Path cache = cache_folder();
  checks.push_back(check_compiler(compiler));
  check_variables(checks);
  checks.push_back(check_cache(cache));
  checks.push_back(check_disk_space(cache));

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
  const auto free = free_mib(cache);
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
      {"cache",
       {{"folder", cache.string()}, {"free_mb", free ? Json(*free) : Json()}}}};
}

}  // namespace uncuda::probe::installation
