// Finds CANN, Huawei's toolkit for Ascend.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace uncuda::probe::installation::cann {

// In the order in which they are tried.
constexpr std::string_view kUsualHomes[] = {
    "/usr/local/Ascend/cann", "/usr/local/Ascend/ascend-toolkit/latest",
    "/usr/local/Ascend/latest", "~/Ascend/cann",
    "~/Ascend/ascend-toolkit/latest"};

// ASCEND_HOME_PATH wins even when it names no folder, since CANN's own tools
// will follow it.
std::optional<std::string> find_home();
std::string why_not_found();

// These are empty if no file says.
std::string version_in(const std::string& home);
std::string driver_version(const std::optional<std::string>& home);

}  // namespace uncuda::probe::installation::cann
