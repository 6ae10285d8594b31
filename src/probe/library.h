// A vendor's shared library, opened at run time.
#pragma once

#include <dlfcn.h>

#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace uncuda::probe {

struct LoadAttempt {
  std::string path;
  std::string error;
  // The file is there, but it or something that it needs does not load.
  bool is_broken = false;
};

// It is never closed, since few of these libraries survive that.
class Library {
 public:
  // The first of the names or paths that loads. Failures go to `attempts`.
  static std::optional<Library> open(
      std::span<const std::string> candidates,
      std::vector<LoadAttempt>& attempts, int scope = RTLD_LOCAL);

  // The file that the loader chose.
  const std::string& path() const {
    return path_;
  }

  // Null if the library lacks it.
  template <typename Function>
  Function* find(const char* symbol) const {
    return reinterpret_cast<Function*>(dlsym(handle_, symbol));
  }

  template <typename Function>
  Function& get(const char* symbol) const {
    if (auto* function = find<Function>(symbol)) {
      return *function;
    }
    throw std::runtime_error(path_ + " has no " + symbol);
  }

 private:
  Library(void* handle, const std::string& name);

  void* handle_;
  std::string path_;
};

}  // namespace uncuda::probe
