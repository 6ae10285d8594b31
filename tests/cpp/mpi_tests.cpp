#include <doctest/doctest.h>

#include "probe/mpi/awareness.h"
#include "probe/mpi/ranks.h"
#include "probe/parts.h"

namespace uncuda::probe::mpi {
namespace {

std::string identified(const std::string& text) {
  const Identity identity = identify(text);
  return identity.name + "|" + identity.display_name + "|" + identity.version;
}

Json open_mpi(const std::string& version, bool query, bool is_enabled) {
  Json probe = {
      {"found", true},
      {"was_asked", true},
      {"library_version", "Open MPI v" + version + ", package: Open MPI"}};
  probe["queries"]["cuda"] = {
      {"function", "MPIX_Query_cuda_support"}, {"yes", query}};
  probe["flags"] = {
      {"opal_built_with_cuda_support", true},
      {"opal_cuda_support", is_enabled}};
  return summarize({{"mpi", probe}});
}

Json one_gpu(const char* vendor, bool usable) {
  return Json::array({{{"vendor", vendor}, {"usable", usable}}});
}

Findings findings_of(const Json& summary, const Json& devices) {
  Findings findings;
  diagnose(summary, devices, findings);
  return findings;
}

TEST_CASE("each MPI is named, with a clean version") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"Open MPI v5.0.11, package: Open MPI x", "ompi|Open MPI|5.0.11"},
      {"MPICH Version:\t4.0.2\nMPICH Release date:", "mpich|MPICH|4.0.2"},
      {"Intel(R) MPI Library 2021.17 for Linux* OS", "impi|Intel MPI|2021.17"},
      {"Intel(R) MPI Library 2019 Update 6 for", "impi|Intel MPI|2019.6"},
      {"MVAPICH Version:        4.1\nMVAPICH", "mvapich|MVAPICH|4.1"},
      {"MVAPICH2 Version      :\t2.3.5\nMVAPICH2", "mvapich|MVAPICH2|2.3.5"},
      {"MPI VERSION    : CRAY MPICH version 8.1.25.17 (ANL base 3.4a2)",
       "craympi|Cray MPICH|8.1.25.17"},
      {"=== ParaStation MPI 5.14.0-1 ===\nMPICH Version: 4.3",
       "psmpi|ParaStation MPI|5.14.0-1"},
      {"Open MPI", "ompi|Open MPI|unknown"},
      {"", "other|Unrecognised MPI|unknown"}};
  for (const auto& [text, expected] : cases) {
    CHECK(identified(text) == expected);
  }
}

TEST_CASE("Open MPI 4's build flag alone does not make it aware") {
  const Json off = open_mpi("4.1.6", true, false);
  CHECK(text_at(off, "awareness/cuda/answer") == "no");
  CHECK(is_true(off, "awareness/cuda/built_with"));
  const Json on = open_mpi("4.1.6", true, true);
  CHECK(text_at(on, "awareness/cuda/answer") == "yes");
  CHECK(text_at(on, "awareness/rocm/answer") == "unknown");
}

TEST_CASE("a usable GPU that MPI is not aware of gets a warning") {
  const Json off = open_mpi("5.0.11", false, false);
  const Findings findings = findings_of(off, one_gpu("nvidia", true));
  REQUIRE(findings.size() == 1);
  CHECK(findings[0].level == Level::kWarning);
  CHECK(findings[0].fix == "Set OMPI_MCA_opal_cuda_support=1.");
  CHECK(findings_of(off, one_gpu("nvidia", false)).empty());
  CHECK(
      findings_of(summarize(Json::object()), one_gpu("nvidia", true)).empty());
}

TEST_CASE("awareness counts only for the GPU's own vendor") {
  const Json on = open_mpi("5.0.11", true, true);
  CHECK(serves_a_gpu(on, one_gpu("nvidia", true)));
  CHECK(findings_of(on, one_gpu("nvidia", true)).empty());
  CHECK_FALSE(serves_a_gpu(on, one_gpu("nvidia", false)));
  CHECK_FALSE(serves_a_gpu(on, one_gpu("amd", true)));
  CHECK(findings_of(on, one_gpu("amd", true)).size() == 1);
}

TEST_CASE("ranks are compared on what should be equal") {
  const Json first = Json::parse(R"({"host": "a", "fingerprint": {
    "probes": {"nvml": {"driver_version": "550.54"}},
    "devices": [
      {"vendor": "nvidia", "name": "A100", "total_mb": 40960, "free_mb": 1},
      {"vendor": "cpu", "name": "EPYC", "total_mb": 257000}]}})");
  Json second = first;
  second["host"] = "b";
  second["fingerprint"]["devices"][0]["free_mb"] = 2;
  second["fingerprint"]["devices"][1]["total_mb"] = 257003;
  CHECK(compare_ranks({first, second})["differences"].empty());

  second["fingerprint"]["devices"][0]["total_mb"] = 81920;
  second["fingerprint"]["probes"]["nvml"]["driver_version"] = "535.86";
  CHECK(compare_ranks({first, second, first})["differences"] == Json::parse(R"([
    {"field": "devices.nvidia.0.total_mb", "groups": [
      {"value": 40960, "ranks": [0, 2]}, {"value": 81920, "ranks": [1]}]},
    {"field": "nvml.driver_version", "groups": [
      {"value": "550.54", "ranks": [0, 2]},
      {"value": "535.86", "ranks": [1]}]}])"));
}

}  // namespace
}  // namespace uncuda::probe::mpi
