#include <dlfcn.h>
#include <pwd.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "probe/platform/posix.h"
#include "probe/platform/system.h"

namespace uncuda::probe::platform {

std::size_t find_bytes(
    std::string_view text, std::string_view wanted, std::size_t from) {
  const auto* found = static_cast<const char*>(memmem(
      text.data() + from, text.size() - from, wanted.data(), wanted.size()));
  return found == nullptr ? std::string_view::npos : found - text.data();
}

std::optional<std::string> find_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? std::nullopt : std::optional<std::string>(value);
}

Names variable_names() {
  Names names;
  for (char** entry = environment(); *entry != nullptr; ++entry) {
    names.emplace_back(*entry, std::strcspn(*entry, "="));
  }
  return names;
}

Path to_path(std::string_view text) {
  return text;
}

std::string to_utf8(const Path& path) {
  return path;
}

std::string home_folder() {
  const std::string named = variable("HOME");
  const passwd* user = named.empty() ? getpwuid(getuid()) : nullptr;
  return user == nullptr ? named : user->pw_dir;
}

std::optional<std::string> find_program(const std::string& name) {
  const bool has_folder = name.find('/') != std::string::npos;
  for (const std::string& folder :
       has_folder ? Names{""} : split(variable("PATH"), ":")) {
    if (std::string file = Path(folder) / name;
        access(file.c_str(), X_OK) == 0 && !is_folder(file)) {
      return file;
    }
  }
  return std::nullopt;
}

Loaded load_library(const std::string& name, Scope scope) {
  if (void* handle = dlopen(
          name.c_str(),
          RTLD_LAZY | (scope == Scope::kGlobal ? RTLD_GLOBAL : RTLD_LOCAL))) {
    return {handle, file_of(handle, name), "", false};
  }
  const std::string error = dlerror();
  return {nullptr, name, error, !says_absent(error, name)};
}

void unload_library(void* handle) {
  dlclose(handle);
}

bool is_loaded(const std::string& name) {
  return dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL | RTLD_NOLOAD) != nullptr;
}

void* find_symbol(void* handle, const char* symbol) {
  return dlsym(handle, symbol);
}

std::string file_at(const void* address) {
  Dl_info owner{};
  return dladdr(address, &owner) == 0 ? "" : owner.dli_fname;
}

std::string program_file(const std::string& name) {
  return name;
}

bool print(std::string_view text, Stream stream) {
  std::FILE* file = stream == Stream::kOutput ? stdout : stderr;
  return std::fwrite(text.data(), 1, text.size(), file) == text.size() &&
         std::fflush(file) == 0;
}

// A terminal here outlives the programs that it runs.
bool is_alone_on_console() {
  return false;
}

}  // namespace uncuda::probe::platform
