// Variables, files and programs. Nothing here throws for one that is missing.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace uncuda::probe::installation {

using Path = std::filesystem::path;

// Empty if it is not set.
std::string variable(const char* name);
// The parts that are not empty.
std::vector<std::string> split(
    std::string_view text, std::string_view separators);
std::string trimmed(std::string_view text);

Path home_folder();
bool is_present(const Path& path);
bool is_folder(const Path& path);
bool is_program(const Path& path);
// As a shell finds it.
std::optional<Path> find_program(const std::string& name);

}  // namespace uncuda::probe::installation
