#include <sys/stat.h>
#include <unistd.h>

#include "probe/installation/checks.h"

namespace uncuda::probe::installation {
namespace {

using platform::Path;

// A build takes a few MiB; this leaves room for its object files.
constexpr std::uintmax_t kLeastFreeMib = 100;
constexpr const char* kMoveIt = "set UNCUDA_CACHE_DIR to another folder.";

Path nearest_present(Path path) {
  while (path.has_relative_path() && !is_present(path)) {
    path = path.parent_path();
  }
  return path;
}

// Empty if code may be loaded from below it. Whether the group of an ancestor
// is private is left to the loader of that code.
std::string why_not_private(const Path& path, bool is_ancestor) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) {
    return "";
  }
  if (status.st_uid != 0 && status.st_uid != geteuid()) {
    return " belongs to another user";
  }
  const bool is_shared = is_ancestor
                             ? (status.st_mode & (S_IWOTH | S_ISVTX)) == S_IWOTH
                             : (status.st_mode & (S_IWOTH | S_IWGRP)) != 0;
  return is_shared ? " can be written to by other users" : "";
}

// Keep this and check_access in step with python/uncuda/_build/cache.py.
Path cache_folder() {
  Path folder = trimmed(variable("UNCUDA_CACHE_DIR"));
  if (folder.empty()) {
    const Path base = variable("XDG_CACHE_HOME");
    const char* usual = platform::this_system() == platform::System::kMacos
                            ? "/Library/Caches"
                            : "/.cache";
    folder = (base.empty() ? Path(platform::home_folder() + usual) : base) /
             "uncuda";
  }
  std::error_code error;
  const Path real = std::filesystem::weakly_canonical(
      std::filesystem::absolute(folder, error), error);
  if (error) {
    return folder;
  }
  return real.has_filename() ? real : real.parent_path();
}

Check check_access(const Path& folder) {
  const Path present = nearest_present(folder);
  if (!is_folder(present) || access(present.c_str(), W_OK | X_OK) != 0) {
    return {
        "cache", Status::kWarning,
        "uncuda cannot store compiled code: " + present.string() +
            " is not a folder that you can write to",
        std::string("Make it one, or ") + kMoveIt};
  }
  for (Path path = present; path.has_relative_path();
       path = path.parent_path()) {
    if (const std::string why = why_not_private(path, path != folder);
        !why.empty()) {
      return {
          "cache", Status::kWarning,
          path.string() + why +
              ", so code from uncuda's cache will not be loaded",
          std::string("Make it private (chmod go-w), or ") + kMoveIt};
    }
  }
  return {"cache", Status::kOk, folder};
}

// Counted where the folder would be made, if it does not exist yet.
std::optional<std::uintmax_t> free_mib(const Path& folder) {
  std::error_code error;
  const auto space = std::filesystem::space(nearest_present(folder), error);
  return error ? std::nullopt : std::optional(space.available >> 20);
}

Check check_disk_space(const Path& folder) {
  const auto free = free_mib(folder);
  if (!free) {
    return {"disk space", Status::kSkipped, "unknown for " + folder.string()};
  }
  const std::string detail =
      std::to_string(*free) + " MiB free for " + folder.string();
  if (*free < kLeastFreeMib) {
    return {
        "disk space", Status::kWarning, "only " + detail,
        std::string("Free some space, or ") + kMoveIt};
  }
  return {"disk space", Status::kOk, detail};
}

}  // namespace

Json check_cache(Checks& checks) {
  const Path folder = cache_folder();
  checks.push_back(check_access(folder));
  checks.push_back(check_disk_space(folder));
  const auto free = free_mib(folder);
  return {
      {"folder", folder.string()}, {"free_mb", free ? Json(*free) : Json()}};
}

}  // namespace uncuda::probe::installation
