// Windows's own header, and what the code that calls it shares.
#pragma once

#ifndef NOMINMAX
#define NOMINMAX
#endif
#ifndef WIN32_LEAN_AND_MEAN
#define WIN32_LEAN_AND_MEAN
#endif
#include <windows.h>

#include <string>
#include <string_view>
#include <vector>

namespace uncuda::probe::platform {

std::wstring widened(std::string_view text);
std::string narrowed(std::wstring_view text);

// Windows's words for the error, and its number.
std::string describe_error(DWORD error);
// Each is "NAME=value".
std::vector<std::wstring> environment_entries();
// Of a DLL, or for null of the program.
std::string file_of(HMODULE module);
bool write_all(HANDLE file, std::string_view bytes);

}  // namespace uncuda::probe::platform
