#include "probe/installation/host.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

namespace uncuda::probe::installation {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::vector<std::string> split(
    std::string_view text, std::string_view separators) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const std::size_t end =
        std::min(text.find_first_of(separators), text.size());
    if (end > 0) {
      parts.emplace_back(text.substr(0, end));
    }
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

std::string trimmed(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(kSpaces) + 1));
}

Path home_folder() {
  const std::string named = variable("HOME");
  const passwd* user = named.empty() ? getpwuid(getuid()) : nullptr;
  return user == nullptr ? named : user->pw_dir;
}

bool is_present(const Path& path) {
  return access(path.c_str(), F_OK) == 0;
}

bool is_folder(const Path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

bool is_program(const Path& path) {
  return access(path.c_str(), X_OK) == 0 && !is_folder(path);
}

std::optional<Path> find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) {
    return is_program(name) ? std::optional<Path>(name) : std::nullopt;
  }
  for (const std::string& folder : split(variable("PATH"), ":")) {
    if (is_program(Path(folder) / name)) {
      return Path(folder) / name;
    }
  }
  return std::nullopt;
}

}  // namespace uncuda::probe::installation
