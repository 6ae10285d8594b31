// A vendor's shared library, opened at run time.
#pragma once

#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "probe/platform/system.h"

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
      std::vector<LoadAttempt>& attempts,
      platform::Scope scope = platform::Scope::kLocal);

  // The file that the loader chose.
  const std::string& path() const {
    return path_;
  }

  // Null if the library lacks it.
  template <typename Function>
  Function* find(const char* symbol) const {
    return reinterpret_cast<Function*>(platform::find_symbol(handle_, symbol));
  }

  template <typename Function>
  Function& get(const char* symbol) const {
    if (auto* function = find<Function>(symbol)) {
      return *function;
    }
    throw std::runtime_error(path_ + " has no " + symbol);
  }

 private:
  Library(void* handle, std::string path)
      : handle_(handle), path_(std::move(path)) {}

  void* handle_;
  std::string path_;
};

}  // namespace uncuda::probe
