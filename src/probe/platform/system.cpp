// What the standard library does alike on every system.
#include "probe/platform/system.h"

namespace uncuda::probe::platform {

bool is_present(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(to_path(path), ignored);
}

bool is_folder(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(to_path(path), ignored);
}

}  // namespace uncuda::probe::platform
