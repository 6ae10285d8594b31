#include <algorithm>

#include "probe/installation/cann.h"
#include "probe/installation/checks.h"

namespace uncuda::probe::installation {
namespace {

constexpr const char* kSetUp = "Source CANN's set_env.sh.";
constexpr const char* kReinstall =
    "Install the whole CANN toolkit, and source its set_env.sh.";

// CANN keeps a file at the top of its tree, or in a component's folder.
std::optional<std::string> find_in_tree(
    const std::string& home, const std::string& file) {
  for (const char* component :
       {"/", "/aarch64-linux/", "/x86_64-linux/", "/compiler/", "/tools/",
        "/runtime/", "/hccl/"}) {
    if (std::string path = (home + component).append(file); is_present(path)) {
      return path;
    }
  }
  return std::nullopt;
}

Check check_library(
    const std::string& home, const std::string& name, Status if_absent,
    const std::string& purpose) {
  const std::string file = name + ".so";
  const auto in_tree = find_in_tree(home, "lib64/" + file);
  if (!in_tree) {
    return {
        name, if_absent,
        file + ", which " + purpose + " needs, is not in " + home, kReinstall};
  }
  for (const std::string& folder : split(variable("LD_LIBRARY_PATH"), ":")) {
    const std::string first = platform::to_utf8(to_path(folder) / file);
    std::error_code ignored;
    if (std::filesystem::equivalent(
            to_path(first), to_path(*in_tree), ignored)) {
      return {name, Status::kOk, first};
    }
    if (is_present(first)) {
      return {
          name, Status::kWarning,
          first + " will be loaded in place of " + *in_tree,
          "Keep one CANN on LD_LIBRARY_PATH: source its set_env.sh in a new "
          "shell."};
    }
  }
  return {
      name, Status::kWarning, *in_tree + " is not on LD_LIBRARY_PATH", kSetUp};
}

Check check_ccec(const std::string& home) {
  if (const auto program = find_program("ccec")) {
    return {"ccec", Status::kOk, *program};
  }
  for (const char* file : {"bin/ccec", "ccec_compiler/bin/ccec"}) {
    if (const auto program = find_in_tree(home, file)) {
      return {"ccec", Status::kWarning, *program + " is not on PATH", kSetUp};
    }
  }
  return {
      "ccec", Status::kWarning,
      "ccec, which compiles custom Ascend operators, was not found",
      kReinstall};
}

Check check_driver(const std::optional<std::string>& home, bool has_npu) {
  if (const std::string version = cann::driver_version(home);
      !version.empty()) {
    return {"Ascend driver", Status::kOk, version};
  }
  // A container may have a working driver without this file.
  return {
      "Ascend driver", Status::kWarning,
      std::string("/usr/local/Ascend/driver/version.info cannot be read") +
          (has_npu ? "" : ", and no NPU was found"),
      "Install Ascend's driver; in a container, mount "
      "/usr/local/Ascend/driver."};
}

Check check_program(
    const std::string& name, const std::string& purpose, const char* fix) {
  const auto program = find_program(name);
  return program ? Check{name, Status::kOk, *program}
                 : Check{
                       name, Status::kWarning,
                       name + ", which " + purpose + ", is not on PATH", fix};
}

}  // namespace

void check_cann(
    const std::optional<std::string>& home, bool has_npu, Checks& checks) {
  if (home) {
    const std::string version = cann::version_in(*home);
    checks.push_back(version.empty()
        ? Check{"CANN", Status::kWarning, "no ascend_*_install.info in " + *home + " gives CANN's version",
                "Point ASCEND_HOME_PATH at the toolkit itself, as its set_env.sh does."}
        : Check{"CANN", Status::kOk, version + " in " + *home});
    checks.push_back(check_library(
        *home, "libascendcl", Status::kError, "every NPU program"));
    checks.push_back(check_library(
        *home, "libhccl", Status::kWarning, "distributed training"));
    checks.push_back(check_ccec(*home));
  } else {
    checks.push_back(
        {"CANN", Status::kError, "CANN was not found: " + cann::why_not_found(),
         kReinstall});
    for (const char* topic : {"libascendcl", "libhccl", "ccec"}) {
      checks.push_back({topic, Status::kSkipped, "CANN was not found"});
    }
  }
  checks.push_back(check_driver(home, has_npu));
  checks.push_back(check_program(
      "npu-smi", "shows the NPUs' health",
      "It comes with the driver; in a container, mount "
      "/usr/local/bin/npu-smi."));
  checks.push_back(check_program(
      "cmake", "builds custom Ascend operators", "pip install cmake"));
}

}  // namespace uncuda::probe::installation
