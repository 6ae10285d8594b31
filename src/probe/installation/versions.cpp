// The tables follow COMPATIBILITY.en.md of Ascend/pytorch (August 2026). What
// they leave out is unknown, and never a fault.
#include <algorithm>
#include <array>
#include <charconv>

#include "probe/installation/checks.h"

namespace uncuda::probe::installation {
namespace {

struct CannRelease {
  const char* cann;
  const char* torch_npus;
};

constexpr CannRelease kCannReleases[] = {
    {"9.1.0", "2.12.0 2.11.0 2.10.0.post4 2.9.0.post6 2.7.1.post8"},
    {"9.0.0", "2.9.0.post2 2.8.0.post4 2.7.1.post4"},
    {"8.5.0", "2.9.0 2.8.0.post2 2.7.1.post2 2.6.0.post5"},
    {"8.3.RC1", "2.8.0 2.7.1 2.6.0.post3 2.1.0.post17"},
    {"8.2.RC1", "2.6.0 2.5.1.post1 2.1.0.post13"},
    {"8.1.RC1", "2.5.1 2.4.0.post4 2.3.1.post6 2.1.0.post12"},
    {"8.0.0", "2.4.0.post2 2.3.1.post4 2.1.0.post10"},
    {"8.0.RC3", "2.4.0 2.3.1.post2 2.1.0.post8"},
    {"8.0.RC2", "2.3.1 2.2.0.post2 2.1.0.post6"},
    {"8.0.RC1", "2.2.0 2.1.0.post4"},
    {"7.0.0", "2.1.0 2.0.1.post1"},
};

// The minor versions of torch 2, and of Python 3.
struct PythonRange {
  int first_torch;
  int last_torch;
  int oldest;
  int newest;
};

constexpr PythonRange kPythonRanges[] = {
    {11, 13, 10, 14}, {9, 10, 10, 13}, {7, 8, 9, 13}, {5, 6, 9, 11},
    {3, 4, 8, 11},    {2, 2, 8, 10},   {1, 1, 8, 11}};

// Major, minor and patch.
using Release = std::array<int, 3>;

std::optional<Release> release_of(const std::string& version) {
  const std::vector<std::string> parts = split(version, ".");
  Release release{};
  for (std::size_t at = 0; at < std::min(parts.size(), release.size()); ++at) {
    const std::string& part = parts[at];
    if (std::from_chars(part.data(), part.data() + part.size(), release[at])
            .ec != std::errc()) {
      return std::nullopt;
    }
  }
  return parts.size() < 2 ? std::nullopt : std::optional(release);
}

std::string text_of(const Release& release) {
  return std::to_string(release[0]) + "." + std::to_string(release[1]) + "." +
         std::to_string(release[2]);
}

Check check_torch(const Versions& versions, const Release& adapter) {
  const std::string topic = "torch and torch_npu";
  const std::string install = "Install torch==" + text_of(adapter);
  if (versions.torch.empty()) {
    return {
        topic, Status::kError,
        "torch_npu is installed, but torch was not found", install + "."};
  }
  const std::string pair =
      "torch " + versions.torch + " and torch_npu " + versions.torch_npu;
  const auto torch = release_of(versions.torch);
  if (!torch) {
    return {
        topic, Status::kSkipped, "unknown: " + pair + " cannot be compared"};
  }
  if (*torch == adapter) {
    return {topic, Status::kOk, pair};
  }
  const bool is_close = (*torch)[0] == adapter[0] && (*torch)[1] == adapter[1];
  return {
      topic, is_close ? Status::kWarning : Status::kError,
      pair + " are of different releases",
      install + ", or a torch_npu " + text_of(*torch) + "."};
}

Check check_toolkit(const Versions& versions) {
  const std::string topic = "torch_npu and CANN";
  if (versions.cann.empty()) {
    return {topic, Status::kSkipped, "CANN's version is unknown"};
  }
  const std::string adapter =
      versions.torch_npu.substr(0, versions.torch_npu.find('+'));
  const std::string pair =
      "torch_npu " + adapter + " and CANN " + versions.cann;
  std::string listed;
  for (const CannRelease& release : kCannReleases) {
    if (std::ranges::count(split(release.torch_npus, " "), adapter) == 0) {
      continue;
    }
    if (lowered(release.cann) == lowered(versions.cann)) {
      return {topic, Status::kOk, pair};
    }
    listed =
        std::string("; this torch_npu is listed with CANN ") + release.cann;
  }
  return {
      topic, Status::kSkipped,
      "unknown: " + pair + " are not a pair in Ascend's table" + listed};
}

Check check_python(const Versions& versions, const Release& adapter) {
  const std::string topic = "torch_npu and Python";
  const std::string pair =
      "torch_npu " + versions.torch_npu + " and Python " + versions.python;
  const auto python = release_of(versions.python);
  for (const PythonRange& range : kPythonRanges) {
    if (!python || adapter[0] != 2 || adapter[1] < range.first_torch ||
        adapter[1] > range.last_torch) {
      continue;
    }
    if ((*python)[1] >= range.oldest && (*python)[1] <= range.newest) {
      return {topic, Status::kOk, pair};
    }
    return {
        topic, Status::kWarning, pair + " were not released for each other",
        "Use Python 3." + std::to_string(range.oldest) + " to 3." +
            std::to_string(range.newest) + "."};
  }
  return {
      topic, Status::kSkipped,
      "unknown: " + pair + " are not a pair in Ascend's table"};
}

}  // namespace

void check_versions(const Versions& versions, Checks& checks) {
  const auto adapter = release_of(versions.torch_npu);
  if (!adapter) {
    checks.push_back(
        {"torch_npu", Status::kWarning,
         "torch_npu was not found, or its version cannot be read",
         "Install the torch_npu that has torch's version."});
    return;
  }
  checks.push_back(check_torch(versions, *adapter));
  checks.push_back(check_toolkit(versions));
  checks.push_back(check_python(versions, *adapter));
}

}  // namespace uncuda::probe::installation
