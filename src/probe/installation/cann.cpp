#include "probe/installation/cann.h"

#include <algorithm>
#include <fstream>

#include "probe/platform/system.h"

namespace uncuda::probe::installation::cann {
namespace {

using platform::is_folder;
using platform::Path;
using platform::to_path;
using platform::variable;

constexpr const char* kHomeVariable = "ASCEND_HOME_PATH";

std::vector<Path> sorted_entries(const Path& folder) {
  std::vector<Path> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator at(folder, error), end;
       !error && at != end; at.increment(error)) {
    entries.push_back(at->path());
  }
  std::ranges::sort(entries);
  return entries;
}

// The value of its `version=` line, which the driver writes as `Version=`.
std::string version_line_of(const Path& file) {
  constexpr std::string_view kKey = "version=";
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(file, ignored)) {
    return "";
  }
  std::string text(1 << 16, '\0');
  std::ifstream stream(file);
  text.resize(stream.read(text.data(), std::ssize(text)).gcount());
  for (const std::string& line : split(text, "\r\n")) {
    if (lowered(line).starts_with(kKey)) {
      return trimmed(line.substr(kKey.size()));
    }
  }
  return "";
}

}  // namespace

std::optional<std::string> find_home() {
  if (const std::string named = variable(kHomeVariable); !named.empty()) {
    return is_folder(named) ? std::optional(named) : std::nullopt;
  }
  for (const std::string_view usual : kUsualHomes) {
    std::string home(usual);
    if (home.starts_with('~')) {
      home.replace(0, 1, platform::home_folder());
    }
    if (is_folder(home)) {
      return home;
    }
  }
  return std::nullopt;
}

std::string why_not_found() {
  const std::string name = kHomeVariable;
  if (const std::string named = variable(kHomeVariable); !named.empty()) {
    return name + " is " + named + ", which is not a folder";
  }
  std::string homes;
  for (const std::string_view usual : kUsualHomes) {
    homes.append(homes.empty() ? "" : ", ").append(usual);
  }
  return name + " is not set, and none of " + homes + " exists";
}

std::string version_in(const std::string& home) {
  std::vector<Path> folders = sorted_entries(to_path(home));
  folders.insert(folders.begin(), to_path(home));
  for (const Path& folder : folders) {
    for (const Path& file : sorted_entries(folder)) {
      const std::string name = platform::to_utf8(file.filename());
      if (name.starts_with("ascend_") && name.ends_with("_install.info")) {
        if (std::string version = version_line_of(file); !version.empty()) {
          return version;
        }
      }
    }
  }
  return "";
}

std::string driver_version(const std::optional<std::string>& home) {
  // The driver sits beside the toolkit when both were given another prefix.
  for (Path above = to_path(home.value_or("")); above.has_relative_path();
       above = above.parent_path()) {
    if (std::string version = version_line_of(above / "driver/version.info");
        !version.empty()) {
      return version;
    }
  }
  return version_line_of("/usr/local/Ascend/driver/version.info");
}

}  // namespace uncuda::probe::installation::cann
