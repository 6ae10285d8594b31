#include <algorithm>
#include <set>
#include <sstream>

#include "probe/mpi/awareness.h"
#include "probe/mpi/locate.h"
#include "probe/parts.h"
#include "probe/platform/vendors.h"

namespace uncuda::probe::mpi {
namespace {

constexpr const char* kOverride = "UNCUDA_MPI_AWARE";

Job singleton(const char* name, Names command, const Names& libraries = {}) {
  command.insert(command.end(), libraries.begin(), libraries.end());
  Job job{name, command};
  for (const std::string& joining : job_variables()) {
    job.environment[joining] = std::nullopt;
  }
  // Otherwise Open MPI 4 starts a daemon, and Intel MPI needs its libfabric.
  job.environment["OMPI_MCA_ess_singleton_isolated"] = "1";
  job.environment["I_MPI_FABRICS"] = "shm";
  // Such singletons all name the same folder, and delete it under each other.
  job.environment["OMPI_MCA_orte_create_session_dirs"] = "0";
  return job;
}

Job mpi4py_job(const Context& context, const std::string& folder) {
  if (const auto module = linked_mpi4py_module(folder)) {
    return singleton("mpi4py", {"mpi-linked", "mpi4py", *module});
  }
  Names python_path;
  for (const Json& entry : at(context, "python/site_packages")) {
    python_path.push_back(entry.get<std::string>());
  }
  return singleton(
      "mpi4py", {"mpi", "mpi4py"}, mpi4py_wheel_libraries(python_path));
}

Json describe(const Json& probe) {
  const bool found = is_true(probe, "found");
  const Identity identity = identify(text_at(probe, "library_version"));
  return {
      {"found", found},
      {"name", identity.name},
      {"display_name", found ? Json(identity.display_name) : Json()},
      {"version", identity.version},
      {"library_path", at(probe, "library_path")},
      {"origin", at(probe, "origin")}};
}

// The APIs that the variable lists; nothing if it lists something else.
std::optional<std::set<std::string>> parse_override(const std::string& text) {
  std::set<std::string> listed;
  std::istringstream stream(text == "none" ? "" : text);
  for (std::string word; std::getline(stream >> std::ws, word, ',');) {
    if (std::ranges::find(kApis, word, &Api::key) == kApis.end()) {
      return std::nullopt;
    }
    listed.insert(word);
  }
  return listed;
}

void apply_override(Json& summary) {
  const std::string text = variable(kOverride);
  const auto listed = parse_override(text);
  if (!listed) {
    summary["bad_override"] = text;
  } else if (!text.empty()) {
    for (const Api& api : kApis) {
      Json& verdict = summary["awareness"][api.key];
      verdict["answer"] = listed->contains(api.key) ? "yes" : "no";
      verdict["evidence"] = std::string(kOverride) + " is " + text;
    }
  }
}

std::string label(const Json& library) {
  return text_at(library, "display_name") + " " + text_at(library, "version");
}

const Json& verdict_on(const Json& summary, const Api& api) {
  return at(at(summary, "awareness"), api.key);
}

bool is_aware(const Json& summary, const Api& api) {
  return text_at(verdict_on(summary, api), "answer") == "yes";
}

bool has_usable_gpu(const Json& devices, const Api& api) {
  return std::ranges::any_of(devices, [&](const Json& device) {
    return is_true(device, "usable") && text_at(device, "vendor") == api.vendor;
  });
}

Finding unaware(const Json& summary, const Api& api) {
  const Json& verdict = verdict_on(summary, api);
  const std::string name = api.display_name;
  const std::string setting = text_at(verdict, "setting");
  const bool is_unknown = text_at(verdict, "answer") == "unknown";
  std::string fix = "Use an MPI that was built with " + name + ".";
  if (!setting.empty()) {
    fix = "Set " + setting +
          (is_true(verdict, "built_with")
               ? "."
               : ", with an MPI that was built with " + name + ".");
  }
  if (is_unknown) {
    fix += " If you know that this one is aware, set " +
           std::string(kOverride) + "=" + api.key + ".";
  }
  return {
      Level::kWarning, "mpi-not-gpu-aware",
      "A GPU is usable, but " + label(summary) + " is not " +
          (is_unknown ? "known to be " : "") + name + "-aware (" +
          text_at(verdict, "evidence") +
          "), so buffers must pass through host memory.",
      fix};
}

void compare_origins(const Json& summary, Findings& findings) {
  const Json& mpi4py = at(summary, "mpi4py");
  const Json& launcher = at(summary, "launcher");
  if (!mpi4py.is_null() && !is_true(mpi4py, "found")) {
    findings.push_back(
        {Level::kWarning, "mpi4py-without-library",
         "mpi4py is installed, but the MPI library that it needs is not found.",
         "Install or load that MPI, or put its folder in LD_LIBRARY_PATH."});
  } else if (
      is_true(mpi4py, "found") && is_true(launcher, "found") &&
      label(mpi4py) != label(launcher)) {
    findings.push_back(
        {Level::kWarning, "mpi-mismatch",
         "mpi4py uses " + label(mpi4py) + " (" +
             text_at(mpi4py, "library_path") + "), but " +
             text_at(launcher, "origin") + " belongs to " + label(launcher) +
             ". Its ranks may fail to start, or each run alone as rank 0.",
         "Put the mpirun of " + label(mpi4py) +
             " first on PATH, or build mpi4py for the other MPI: pip install "
             "--force-reinstall --no-cache-dir --no-binary mpi4py mpi4py"});
  }
}

}  // namespace

std::optional<std::string> why_unexamined() {
  if (platform::has_probe("mpi")) {
    return std::nullopt;
  }
  const bool is_windows = platform::this_system() == platform::System::kWindows;
  return std::string("uncuda examines MPI only on Linux") +
         (is_windows ? "; use WSL for that" : "");
}

std::vector<Job> jobs(const Context& context) {
  std::vector<Job> jobs;
  if (why_unexamined()) {
    return jobs;
  }
  if (const std::string folder = text_at(context, "packages/mpi4py/folder");
      !folder.empty()) {
    jobs.push_back(mpi4py_job(context, folder));
  }
  if (auto launcher = find_launcher()) {
    // Programs linked to the system's MPI have no run path, so LD_LIBRARY_PATH
    // can replace it. Beside mpi4py, the launcher's own is what is compared.
    const std::string own = launcher->libraries.front();
    if (jobs.empty() && own.starts_with("/usr/lib")) {
      launcher->libraries.insert(
          launcher->libraries.begin(), own.substr(own.rfind('/') + 1));
    }
    jobs.push_back(
        singleton("mpi", {"mpi", launcher->program}, launcher->libraries));
  }
  return jobs;
}

Json summarize(const Json& probes) {
  const Json& mpi4py = at(probes, "mpi4py");
  const Json& launcher = at(probes, "mpi");
  const Json& used = is_true(mpi4py, "found") ? mpi4py : launcher;
  const Identity identity = identify(text_at(used, "library_version"));

  Json summary = describe(used);
  for (const Api& api : kApis) {
    Json& verdict = summary["awareness"][api.key];
    verdict = judge(api.key, identity, used);
    if (!is_true(used, "found")) {
      verdict["evidence"] =
          why_unexamined().value_or("no MPI library was found");
    }
  }
  if (const auto reason = why_unexamined()) {
    summary["unexamined"] = *reason;
  }
  apply_override(summary);
  summary["gpu_aware"] = std::ranges::any_of(
      kApis, [&](const Api& api) { return is_aware(summary, api); });
  summary["mpi4py"] = mpi4py.is_null() ? Json() : describe(mpi4py);
  summary["launcher"] = launcher.is_null() ? Json() : describe(launcher);
  return summary;
}

void diagnose(const Json& summary, const Json& devices, Findings& findings) {
  if (summary.contains("bad_override")) {
    findings.push_back(
        {Level::kError, "mpi-bad-override",
         std::string(kOverride) +
             " must be none, or a list of cuda, rocm and level_zero, not '" +
             text_at(summary, "bad_override") + "'.",
         "Correct it or unset it."});
  }
  compare_origins(summary, findings);
  for (const Api& api : kApis) {
    if (is_true(summary, "found") && has_usable_gpu(devices, api) &&
        !is_aware(summary, api)) {
      findings.push_back(unaware(summary, api));
    }
  }
}

bool serves_a_gpu(const Json& summary, const Json& devices) {
  return std::ranges::any_of(kApis, [&](const Api& api) {
    return has_usable_gpu(devices, api) && is_aware(summary, api);
  });
}

}  // namespace uncuda::probe::mpi
