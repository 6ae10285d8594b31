#include <array>

#include "probe/platform/system.h"
#include "probe/platform/win32.h"

namespace uncuda::probe::platform {
namespace {

// The most characters in a path or a variable.
constexpr DWORD kLongestText = 32768;

bool is_console(DWORD stream) {
  DWORD mode = 0;
  return GetConsoleMode(GetStdHandle(stream), &mode) != 0;
}

}  // namespace

std::wstring widened(std::string_view text) {
  std::wstring wide(text.size(), L'\0');
  wide.resize(MultiByteToWideChar(
      CP_UTF8, 0, text.data(), static_cast<int>(text.size()), wide.data(),
      static_cast<int>(wide.size())));
  return wide;
}

std::string narrowed(std::wstring_view text) {
  std::string narrow(3 * text.size(), '\0');
  narrow.resize(WideCharToMultiByte(
      CP_UTF8, 0, text.data(), static_cast<int>(text.size()), narrow.data(),
      static_cast<int>(narrow.size()), nullptr, nullptr));
  return narrow;
}

std::string describe_error(DWORD error) {
  std::array<wchar_t, 512> text{};
  FormatMessageW(
      FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS, nullptr,
      error, 0, text.data(), static_cast<DWORD>(text.size()), nullptr);
  return trimmed(narrowed(text.data())) + " (error " + std::to_string(error) +
         ")";
}

std::vector<std::wstring> environment_entries() {
  std::vector<std::wstring> entries;
  wchar_t* block = GetEnvironmentStringsW();
  for (const wchar_t* entry = block; *entry != L'\0';
       entry += entries.back().size() + 1) {
    entries.emplace_back(entry);
  }
  FreeEnvironmentStringsW(block);
  return entries;
}

std::string file_of(HMODULE module) {
  std::wstring path(kLongestText, L'\0');
  path.resize(GetModuleFileNameW(module, path.data(), kLongestText));
  return narrowed(path);
}

bool write_all(HANDLE file, std::string_view bytes) {
  for (DWORD written = 0; !bytes.empty(); bytes.remove_prefix(written)) {
    if (WriteFile(
            file, bytes.data(), static_cast<DWORD>(bytes.size()), &written,
            nullptr) == 0) {
      return false;
    }
  }
  return true;
}

System this_system() {
  return System::kWindows;
}

std::string library_path_variable() {
  return "PATH";
}

std::string driver_log() {
  return "Device Manager and Event Viewer";
}

Release release() {
  // GetVersionEx tells a program without a manifest that this is Windows 8.
  OSVERSIONINFOW number{};
  number.dwOSVersionInfoSize = sizeof number;
  reinterpret_cast<LONG(WINAPI*)(OSVERSIONINFOW*)>(
      find_symbol(GetModuleHandleW(L"ntdll.dll"), "RtlGetVersion"))(&number);
  const std::string version = std::to_string(number.dwMajorVersion) + "." +
                              std::to_string(number.dwMinorVersion) + "." +
                              std::to_string(number.dwBuildNumber);
  const std::string machine = variable("PROCESSOR_ARCHITECTURE");
  return {"Windows", version, machine, "Windows-" + version + "-" + machine};
}

std::size_t find_bytes(
    std::string_view text, std::string_view wanted, std::size_t from) {
  return text.find(wanted, from);
}

std::optional<std::string> find_variable(const char* name) {
  const std::wstring key = widened(name);
  std::wstring value(kLongestText, L'\0');
  SetLastError(ERROR_SUCCESS);
  value.resize(
      GetEnvironmentVariableW(key.c_str(), value.data(), kLongestText));
  if (GetLastError() == ERROR_ENVVAR_NOT_FOUND) {
    return std::nullopt;
  }
  return narrowed(value);
}

Names variable_names() {
  Names names;
  for (const std::wstring& entry : environment_entries()) {
    // The names of drives' current folders begin with '='.
    names.push_back(narrowed(entry.substr(0, entry.find(L'=', 1))));
  }
  return names;
}

Path to_path(std::string_view text) {
  return widened(text);
}

std::string to_utf8(const Path& path) {
  return narrowed(path.native());
}

std::string home_folder() {
  return variable("USERPROFILE");
}

std::optional<std::string> find_program(const std::string& name) {
  std::wstring path(kLongestText, L'\0');
  path.resize(SearchPathW(
      widened(variable("PATH")).c_str(), widened(name).c_str(), L".exe",
      kLongestText, path.data(), nullptr));
  return path.empty() ? std::nullopt : std::optional(narrowed(path));
}

std::string own_program() {
  return file_of(nullptr);
}

std::string program_file(const std::string& name) {
  return name + ".exe";
}

bool print(std::string_view text, Stream stream) {
  const DWORD which =
      stream == Stream::kOutput ? STD_OUTPUT_HANDLE : STD_ERROR_HANDLE;
  if (!is_console(which)) {
    return write_all(GetStdHandle(which), text);
  }
  // A console would read bytes in its own code page.
  const std::wstring wide = widened(text);
  DWORD written = 0;
  return WriteConsoleW(
             GetStdHandle(which), wide.data(), static_cast<DWORD>(wide.size()),
             &written, nullptr) != 0;
}

// A program that takes our output may also have given us a hidden console.
bool is_alone_on_console() {
  DWORD process = 0;
  return GetConsoleProcessList(&process, 1) == 1 &&
         is_console(STD_INPUT_HANDLE) && is_console(STD_OUTPUT_HANDLE);
}

}  // namespace uncuda::probe::platform
