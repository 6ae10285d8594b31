#include <dlfcn.h>
#include <uncuda/kernels/runtime_state.h>

#include <string_view>

#include "kernels/engine/system.h"

namespace uncuda::kernels {

void* loaded_library(const char* start_of_name, const char* symbol) {
  for (const std::string& path : loaded_libraries()) {
    if (std::string_view(path)
            .substr(path.rfind('/') + 1)
            .starts_with(start_of_name)) {
      void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
      if (library != nullptr && dlsym(library, symbol) != nullptr) {
        return library;
      }
    }
  }
  return nullptr;
}

}  // namespace uncuda::kernels
