// Finds CANN, Huawei's toolkit for Ascend.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace uncuda::probe::installation::cann {

// ASCEND_HOME_PATH wins even when it names no folder, since CANN's own tools
// will follow it.
std::optional<std::filesystem::path> find_home();
std::string why_not_found();

// These are empty if no file says.
std::string version_in(const std::filesystem::path& home);
std::string driver_version(const std::optional<std::filesystem::path>& home);

}  // namespace uncuda::probe::installation::cann
