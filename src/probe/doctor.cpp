#include "probe/doctor.h"

#include <algorithm>
#include <array>
#include <fstream>

#include "probe/cards/cards.h"

namespace uncuda::probe {
namespace {

constexpr std::array<std::string_view, 3> kLevels{"note", "warning", "error"};

Json describe_runtime(const Context& context) {
  const platform::Release release = platform::release();
  return {
      {"os_name", release.name},
      {"os_version", release.version},
      {"platform", release.summary},
      {"python_version", at(context, "python/version")},
      {"python_executable", at(context, "python/executable")},
      {"is_wsl", release.is_wsl},
      {"is_container", release.is_container}};
}

// torch's version.py does not say whether it has mps. If it has, its library
// names Apple's framework for that, in its header. That is read only once.
Context with_mps(Context context) {
  const std::string folder = text_at(context, "packages/torch/folder");
  if (folder.empty() || at(context, "packages/torch").contains("mps")) {
    return context;
  }
  std::string header(1 << 14, '\0');
  std::ifstream(
      platform::to_path(folder + "/lib/libtorch_cpu.dylib"), std::ios::binary)
      .read(header.data(), std::ssize(header));
  const bool has = header.find("MetalPerformanceShaders") != std::string::npos;
  context["packages"]["torch"]["mps"] = has ? Json(true) : Json();
  return context;
}

// From its files and the probes; torch itself is never loaded.
Json describe_torch(const Context& context, const Json& devices) {
  const Json& torch = at(context, "packages/torch");
  const auto count = std::ranges::count_if(devices, [&](const Json& device) {
    const auto serves = [&](const char* build, const char* api) {
      return !at(torch, build).is_null() && !at(device, api).is_null();
    };
    return is_true(device, "usable") &&
           (serves("cuda", "indices/cuda_driver") ||
            serves("hip", "indices/hip"));
  });
  return {
      {"available", !torch.is_null()},
      {"version", at(torch, "version")},
      {"cuda_version", at(torch, "cuda")},
      {"hip_version", at(torch, "hip")},
      {"xpu_version", at(torch, "xpu")},
      {"cuda_available", count > 0},
      {"mps_available", is_true(torch, "mps") &&
                            std::ranges::any_of(
                                devices,
                                [](const Json& device) {
                                  return !at(device, "indices/metal").is_null();
                                })},
      {"device_count", count}};
}

// A probe's result as vramsuite has it: with `available`, and no diagnostics.
Json library_section(const Json& probe) {
  Json section = probe;
  section["available"] = is_true(probe, "usable");
  section.erase("process");
  section.erase("attempts");
  return section;
}

// Banners start with blank lines and rulers.
std::string first_words(const std::string& output) {
  const auto start = std::ranges::find_if(
      output, [](unsigned char c) { return std::isalnum(c) != 0; });
  const std::string line(start, std::find(start, output.end(), '\n'));
  return line.substr(0, 200);
}

void diagnose_process(
    const std::string& name, const Json& probe, Findings& findings) {
  const std::string path = text_at(probe, "library_path");
  const std::string who =
      "The " + name + " probe" + (path.empty() ? "" : " of " + path);
  const std::string outcome = text_at(probe, "process/outcome");
  const std::string said = first_words(text_at(probe, "process/output"));
  if (outcome != "finished") {
    std::string fix = "Reinstall that library, and the driver that it needs.";
    if (outcome == "timed_out") {
      fix = "Look for driver errors in " + platform::driver_log() +
            ". On a machine that is only slow, raise UNCUDA_PROBE_TIMEOUT.";
    } else if (outcome == "not_started") {
      fix = "Reinstall uncuda.";
    }
    findings.push_back(
        {Level::kError, "probe-failed",
         who + " " + text_at(probe, "process/detail") +
             (said.empty() ? "." : ", after printing: " + said),
         fix});
  } else if (!said.empty()) {
    findings.push_back(
        {Level::kNote, "probe-printed", who + " printed: " + said});
  }
  const Json& attempts = at(probe, "attempts");
  const auto broken = std::find_if(
      attempts.begin(), attempts.end(),
      [](const Json& attempt) { return is_true(attempt, "is_broken"); });
  if (broken != attempts.end()) {
    findings.push_back(
        {is_true(probe, "found") ? Level::kNote : Level::kWarning,
         "library-broken",
         text_at(*broken, "path") +
             " does not load: " + text_at(*broken, "error"),
         "Reinstall it, or put what it needs on " +
             platform::library_path_variable() + "."});
  }
}

// The worst first.
Json to_json(Findings findings) {
  std::ranges::stable_sort(findings, std::greater(), &Finding::level);
  Json list = Json::array();
  for (const Finding& finding : findings) {
    list.push_back(
        {{"level", kLevels[static_cast<std::size_t>(finding.level)]},
         {"code", finding.code},
         {"message", finding.message},
         {"fix", finding.fix}});
  }
  return list;
}

}  // namespace

Json collect_fingerprint(
    const Context& context, bool with_mpi, const Runner& runner) {
  std::vector<Job> jobs = devices::jobs(context);
  std::ranges::move(cublas::jobs(context), std::back_inserter(jobs));
  if (with_mpi) {
    std::ranges::move(mpi::jobs(context), std::back_inserter(jobs));
  }
  const Json probes = runner.run(jobs);
  const Json devices = devices::merge(probes);
  Json fingerprint = {
      {"runtime", describe_runtime(context)},
      {"torch", describe_torch(with_mps(context), devices)},
      {"devices", devices},
      {"nvml", library_section(at(probes, "nvml"))},
      {"cuda_runtime", library_section(at(probes, "cuda_runtime"))}};
  fingerprint.update(cublas::summarize(probes));
  fingerprint["mpi"] = with_mpi ? mpi::summarize(probes) : Json();
  fingerprint["probes"] = probes;
  return fingerprint;
}

Json run_doctor(
    const Context& given, const Examination& asked, const Runner& runner) {
  if (asked.allocation) {
    asked.allocation->check();
  }
  const Context context = with_mps(given);
  const Json fingerprint = collect_fingerprint(context, asked.with_mpi, runner);
  const Json& probes = fingerprint["probes"];
  const Json& devices = fingerprint["devices"];
  Findings findings;
  for (const auto& [name, probe] : probes.items()) {
    diagnose_process(name, probe, findings);
  }
  devices::diagnose(context, probes, devices, findings);
  cublas::diagnose(context, probes, devices, findings);
  if (asked.with_mpi) {
    mpi::diagnose(fingerprint["mpi"], devices, findings);
  }
  const Json installed =
      asked.full ? installation::examine(context, devices, runner, findings)
                 : Json();

  Json card = cards::create(fingerprint);
  if (asked.allocation) {
    probe_allocation(card, *asked.allocation, runner);
  }
  if (asked.estimate_mb) {
    card["risk_estimate"] =
        cards::estimate_risk(*asked.estimate_mb, at(card, "memory"));
  }
  if (asked.with_compute_check) {
    card["compute_check"] = cublas::compute_check(context, runner, findings);
  }

  Json result = {
      {"findings", to_json(findings)},
      {"fingerprint", fingerprint},
      {"vramcard", card},
      {"installation", installed}};
  for (const char* key : {"runtime", "torch", "nvml"}) {
    result[key] = at(fingerprint, key);
  }
  for (const char* key :
       {"gpu", "memory", "probe", "risk_estimate", "compute_check"}) {
    result[key] = at(card, key);
  }
  return result;
}

Survey survey(const Options& options) {
  Examination asked;
  asked.with_mpi = options.with_mpi;
  const Json result = run_doctor(
      Json::object(), asked,
      {std::chrono::duration<double>(options.time_limit_s)});
  Survey found{{}, {}, to_text(result)};
  for (const Json& device : at(result, "fingerprint/devices")) {
    found.devices.push_back(
        {text_at(device, "vendor"), text_at(device, "name"),
         text_at(device, "pci_address"), integer_at(device, "total_mb"),
         integer_at(device, "free_mb"), is_true(device, "usable")});
  }
  for (const Json& finding : result["findings"]) {
    const auto level = std::ranges::find(kLevels, text_at(finding, "level"));
    found.findings.push_back(
        {static_cast<Level>(level - kLevels.begin()), text_at(finding, "code"),
         text_at(finding, "message"), text_at(finding, "fix")});
  }
  return found;
}

}  // namespace uncuda::probe
