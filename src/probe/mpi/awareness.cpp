#include "probe/mpi/awareness.h"

#include "probe/mpi/locate.h"

namespace uncuda::probe::mpi {
namespace {

using Answer = std::optional<bool>;

struct Verdict {
  Answer answer;
  std::string evidence;
  Answer built_with = std::nullopt;
  // The setting that turns it on, in a build that has it.
  std::string setting = {};  // NOLINT(readability-redundant-member-init)
};

Answer answer_at(const Json& probe, const std::string& path) {
  return at(probe, path).is_boolean() ? Answer(is_true(probe, path)) : Answer();
}

bool is_on(const std::string& name) {
  return variable(name.c_str()) == "1";
}

Verdict as_asked(const std::string& api, const Json& probe) {
  const std::string function = text_at(probe, "queries/" + api + "/function");
  if (function.empty()) {
    return {
        {},
        is_true(probe, "was_asked") ? "the library has no query for it"
                                    : "the library did not get to answer"};
  }
  const bool yes = is_true(probe, "queries/" + api + "/yes");
  return {
      yes, function + " gives " + (yes ? "1" : "0") + " after MPI_Init",
      yes ? Answer(true) : Answer()};
}

void refine_open_mpi(
    const std::string& api, const std::string& version, const Json& probe,
    Verdict& verdict) {
  if (const Answer built =
          answer_at(probe, "flags/opal_built_with_" + api + "_support")) {
    verdict.built_with = built;
  }
  if (api != "cuda") {
    return;
  }
  verdict.setting = "OMPI_MCA_opal_cuda_support=1";
  // Before version 5, the query tells only how the library was built.
  if (verdict.answer && std::strtol(version.c_str(), nullptr, 10) < 5) {
    verdict.built_with = verdict.answer;
    if (verdict.answer == true) {
      verdict.answer = answer_at(probe, "flags/opal_cuda_support");
      verdict.evidence = "built with CUDA, and opal_cuda_support is ";
      verdict.evidence += verdict.answer == true    ? "on"
                          : verdict.answer == false ? "off"
                                                    : "unreadable";
    }
  }
}

// For libraries that use GPUs only when a variable says so.
void require(const std::string& name, Verdict& verdict) {
  verdict.setting = name + "=1";
  if (!is_on(name)) {
    verdict.answer = false;
    verdict.evidence = name + " is not 1";
  }
}

void refine_cray(const std::string& api, const Json& probe, Verdict& verdict) {
  const std::string loaded = text_at(probe, "gpu_transport");
  const std::string needed =
      api == "cuda" ? "libmpi_gtl_cuda" : "libmpi_gtl_hsa";
  if (loaded.empty()) {
    verdict = {{}, needed + " is not loaded, but a program may link it"};
  } else if (!verdict.answer && is_true(probe, "was_asked")) {
    verdict = {
        loaded == needed, "the GPU transport is " + loaded, loaded == needed};
  }
  require("MPICH_GPU_SUPPORT_ENABLED", verdict);
  verdict.setting += " and link or preload " + needed + ".so";
}

void refine_parastation(const Json& probe, Verdict& verdict) {
  verdict.built_with =
      text_at(probe, "library_version").find("+cuda") != std::string::npos;
  if (verdict.built_with == false) {
    verdict = {false, "its version text lacks +cuda", false};
  } else {
    require("PSP_CUDA", verdict);
  }
}

Verdict verdict_on(
    const std::string& api, const Identity& identity, const Json& probe) {
  Verdict verdict = as_asked(api, probe);
  if (identity.name == "ompi") {
    refine_open_mpi(api, identity.version, probe, verdict);
  } else if (identity.name == "mpich") {
    const bool is_disabled = variable("MPIR_CVAR_ENABLE_GPU") == "0";
    verdict.setting = is_disabled ? "MPIR_CVAR_ENABLE_GPU=1" : "";
  } else if (identity.display_name == "MVAPICH") {
    verdict.setting = "MVP_ENABLE_GPU=1";
  } else if (identity.name == "impi") {
    verdict.setting = "I_MPI_OFFLOAD=1";
    if (api == "rocm" && !verdict.answer) {
      verdict = {false, "Intel MPI does not support AMD GPUs", false};
    }
  } else if (identity.name == "mvapich" && api != "level_zero") {
    require(api == "cuda" ? "MV2_USE_CUDA" : "MV2_USE_ROCM", verdict);
  } else if (identity.name == "craympi" && api != "level_zero") {
    refine_cray(api, probe, verdict);
  } else if (identity.name == "psmpi" && api == "cuda") {
    refine_parastation(probe, verdict);
  }
  return verdict;
}

}  // namespace

Json judge(
    const std::string& api, const Identity& identity, const Json& probe) {
  const Verdict verdict = verdict_on(api, identity, probe);
  const bool setting_may_help = !verdict.setting.empty() &&
                                verdict.answer != true &&
                                verdict.built_with != false;
  return {
      {"answer", verdict.answer == true    ? "yes"
                 : verdict.answer == false ? "no"
                                           : "unknown"},
      {"evidence", verdict.evidence},
      {"built_with", verdict.built_with ? Json(*verdict.built_with) : Json()},
      {"setting", setting_may_help ? Json(verdict.setting) : Json()}};
}

}  // namespace uncuda::probe::mpi
