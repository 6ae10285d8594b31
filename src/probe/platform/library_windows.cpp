// Windows gives one error for a DLL that is absent and for one that lacks
// another, so the file is sought here, and then loaded by its whole path.
#include <array>

#include "probe/platform/system.h"
#include "probe/platform/win32.h"

namespace uncuda::probe::platform {
namespace {

// In the system's folder, then on PATH. The current folder and the program's
// own are left out: they may hold anything that was downloaded.
std::optional<Path> find_dll(const std::string& name) {
  std::array<wchar_t, MAX_PATH> system_folder{};
  GetSystemDirectoryW(system_folder.data(), MAX_PATH);
  std::vector<Path> folders{Path(system_folder.data())};
  for (const std::string& entry : split(variable("PATH"), ";\"")) {
    folders.push_back(to_path(entry));
  }
  std::error_code ignored;
  if (to_path(name).has_parent_path()) {
    folders = {std::filesystem::current_path(ignored)};
  }
  for (const Path& folder : folders) {
    if (const Path file = folder / to_path(name);
        file.is_absolute() && std::filesystem::is_regular_file(file, ignored)) {
      return file.lexically_normal().make_preferred();
    }
  }
  return std::nullopt;
}

// The first DLL in the file's table of imports that is nowhere to be found.
std::string missing_import(const Path& file) {
  const HMODULE image =
      LoadLibraryExW(file.c_str(), nullptr, DONT_RESOLVE_DLL_REFERENCES);
  if (image == nullptr) {
    return "";
  }
  const auto* base = reinterpret_cast<const char*>(image);
  const auto* headers = reinterpret_cast<const IMAGE_NT_HEADERS*>(
      base + reinterpret_cast<const IMAGE_DOS_HEADER*>(base)->e_lfanew);
  const DWORD table =
      headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IMPORT]
          .VirtualAddress;
  std::string missing;
  for (const auto* entry =
           reinterpret_cast<const IMAGE_IMPORT_DESCRIPTOR*>(base + table);
       table != 0 && entry->Name != 0 && missing.empty(); ++entry) {
    // Names that begin with "api-" stand for parts of Windows, not for files.
    if (const std::string name = base + entry->Name;
        !lowered(name).starts_with("api-") && !find_dll(name) &&
        !is_present(to_utf8(file.parent_path() / to_path(name)))) {
      missing = name;
    }
  }
  FreeLibrary(image);
  return missing;
}

std::string why_not_loaded(const Path& file, DWORD error) {
  const std::string name = to_utf8(file.filename());
  if (error == ERROR_BAD_EXE_FORMAT) {
    return name + " is damaged, or is not a 64-bit DLL for this processor";
  }
  if (error != ERROR_MOD_NOT_FOUND) {
    return name + ": " + describe_error(error);
  }
  const std::string missing = missing_import(file);
  return name + " needs " + (missing.empty() ? "another DLL" : missing) +
         ", which was not found";
}

}  // namespace

// Each DLL names those that it is bound to, so there is no scope.
Loaded load_library(const std::string& name, Scope) {
  if (HMODULE module = nullptr;
      GetModuleHandleExW(0, widened(name).c_str(), &module) != 0) {
    return {module, file_of(module), "", false};
  }
  const auto file = find_dll(name);
  if (!file) {
    return {nullptr, name, name + " was not found", false};
  }
  DWORD former_mode = 0;
  SetThreadErrorMode(SEM_FAILCRITICALERRORS, &former_mode);
  // The DLLs that it needs are sought beside it first.
  const HMODULE module =
      LoadLibraryExW(file->c_str(), nullptr, LOAD_WITH_ALTERED_SEARCH_PATH);
  const DWORD error = GetLastError();
  Loaded loaded{module, to_utf8(*file), "", module == nullptr};
  if (loaded.is_broken) {
    loaded.error = why_not_loaded(*file, error);
  }
  SetThreadErrorMode(former_mode, nullptr);
  return loaded;
}

void unload_library(void* handle) {
  FreeLibrary(static_cast<HMODULE>(handle));
}

bool is_loaded(const std::string& name) {
  return GetModuleHandleW(widened(name).c_str()) != nullptr;
}

void* find_symbol(void* handle, const char* symbol) {
  return reinterpret_cast<void*>(
      GetProcAddress(static_cast<HMODULE>(handle), symbol));
}

std::string file_at(const void* address) {
  HMODULE module = nullptr;
  GetModuleHandleExW(
      GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS |
          GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
      static_cast<const wchar_t*>(address), &module);
  return module == nullptr ? "" : file_of(module);
}

}  // namespace uncuda::probe::platform
