#include "probe/library.h"

#ifdef __linux__
#include <link.h>
#endif

namespace uncuda::probe {

Library::Library(void* handle, const std::string& name)
    : handle_(handle), path_(name) {
#ifdef __linux__
  const link_map* map = nullptr;
  if (dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0) {
    path_ = map->l_name;
  }
#endif
}

std::optional<Library> Library::open(
    std::span<const std::string> candidates, std::vector<LoadAttempt>& attempts,
    int scope) {
  for (const std::string& name : candidates) {
    if (void* handle = dlopen(name.c_str(), RTLD_LAZY | scope)) {
      return Library(handle, name);
    }
    const std::string error = dlerror();
    const bool is_absent =
        error.starts_with(name + ": cannot open shared object file") ||
        error.starts_with("dlopen(" + name);
    attempts.push_back({name, error, !is_absent});
  }
  return std::nullopt;
}

}  // namespace uncuda::probe
