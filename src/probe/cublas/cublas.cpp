// What the results of the cuBLAS probes mean.
#include <algorithm>
#include <array>

#include "probe/parts.h"
#include "probe/platform/vendors.h"

namespace uncuda::probe::cublas {
namespace {

constexpr std::array kChecks = {
    "cublas_sgemm_fp32", "cublaslt_gemm_fp32", "cublaslt_gemm_fp8_e4m3"};
constexpr double kTolerance = 1e-4;

Job job(const std::string& name, const Context& context) {
  Job made{name, {name}};
  for (const Json& folder : at(context, "python/site_packages")) {
    if (folder.is_string()) {
      made.command.push_back(folder.get<std::string>());
    }
  }
  return made;
}

// Null if the probe ran to its end.
Json interruption(const Json& probe) {
  const std::string outcome = text_at(probe, "process/outcome");
  if (outcome.empty() || outcome == "finished") {
    return at(probe, "error");
  }
  return "the probe " + text_at(probe, "process/detail");
}

Json summarize_library(const Json& probe, const char* name) {
  const Json& library = at(probe, name);
  const bool usable = is_true(library, "usable");
  Json error = at(library, "error");
  if (error.is_null() && !usable) {
    error = interruption(probe);
  }
  const Json& attempts = at(probe, "attempts");
  return {
      {"found", at(library, "library_path").is_string()},
      {"usable", usable},
      {"available", usable},
      {"handle_created", usable},
      {"version", at(library, "version")},
      {"version_text", at(library, "version_text")},
      {"library_path", at(library, "library_path")},
      {"error", error},
      {"attempts", attempts.is_array() ? attempts : Json::array()}};
}

void diagnose_library(
    const std::string& name, const Json& library, Findings& findings) {
  if (is_true(library, "found") && !is_true(library, "usable")) {
    findings.push_back(
        {Level::kWarning, "cublas-unusable",
         name + " at " + text_at(library, "library_path") +
             " cannot use the GPU: " + text_at(library, "error") + ".",
         "Check that the GPU has free memory, and that the driver supports "
         "this library's CUDA version; `nvidia-smi` shows both."});
  }
}

Json judge(const Json& probe) {
  Json error = interruption(probe);
  Json passed = false;
  const Json& difference = at(probe, "max_abs_error");
  if (error.is_null()) {
    if (at(probe, "skipped").is_string()) {
      passed = nullptr;
      error = at(probe, "skipped");
    } else if (difference.is_number() && difference <= kTolerance) {
      passed = true;
    } else {
      error = "the product differs from the CPU's by " + to_text(difference);
    }
  }
  return {{"passed", passed}, {"max_abs_error", difference}, {"error", error}};
}

}  // namespace

std::vector<Job> jobs(const Context& context) {
  if (!platform::has_probe("cublas")) {
    return {};
  }
  return {job("cublas", context)};
}

Json summarize(const Json& probes) {
  const Json& probe = at(probes, "cublas");
  return {
      {"cublas", summarize_library(probe, "cublas")},
      {"cublaslt", summarize_library(probe, "cublaslt")}};
}

// These are warnings, since a program may bring a cuBLAS of its own.
void diagnose(
    const Context& context, const Json& probes, const Json& devices,
    Findings& findings) {
  const Json summary = summarize(probes);
  const Json& blas = at(summary, "cublas");
  const Json& lt = at(summary, "cublaslt");
  const std::string blas_version = text_at(blas, "version_text");
  const std::string lt_version = text_at(lt, "version_text");
  if (!blas_version.empty() && !lt_version.empty() &&
      blas_version != lt_version) {
    findings.push_back(
        {Level::kWarning, "cublas-mixed",
         "cuBLAS " + blas_version + " at " + text_at(blas, "library_path") +
             " is bound to cuBLASLt " + lt_version + " at " +
             text_at(lt, "library_path") + ".",
         "Take both from one release: correct " +
             platform::library_path_variable() + ", or reinstall cuBLAS."});
  }

  const bool has_gpu = std::ranges::any_of(devices, [](const Json& device) {
    return text_at(device, "vendor") == "nvidia" && is_true(device, "usable");
  });
  if (!has_gpu || !interruption(at(probes, "cublas")).is_null()) {
    return;
  }
  if (!is_true(blas, "found")) {
    // Most get it with torch, which only Python can find.
    const bool has_python = !at(context, "python").is_null();
    findings.push_back(
        {has_python ? Level::kWarning : Level::kNote, "cublas-missing",
         text_at(blas, "error") + ".",
         std::string(
             has_python ? ""
                        : "`uncuda doctor` also looks in Python's packages. If "
                          "it finds none: ") +
             "Install a CUDA build of torch, which brings it, or set CUDA_HOME "
             "to "
             "a CUDA toolkit."});
  }
  diagnose_library("cuBLAS", blas, findings);
  diagnose_library("cuBLASLt", lt, findings);
}

Json compute_check(
    const Context& context, const Runner& runner, Findings& findings) {
  std::vector<Job> checks;
  checks.reserve(kChecks.size());
  for (const char* name : kChecks) {
    checks.push_back(job(name, context));
  }
  const Json probes = runner.run(checks);
  Json results = Json::object();
  for (const std::string name : kChecks) {
    const Json& result = results[name] = judge(at(probes, name));
    if (at(result, "passed") == false) {
      findings.push_back(
          {Level::kError, "compute-check-failed",
           name + " failed: " + text_at(result, "error") + ".",
           "Free the GPU's memory, and check that the driver supports this "
           "cuBLAS. If products are still wrong, test the GPU itself."});
    }
  }
  return results;
}

}  // namespace uncuda::probe::cublas
