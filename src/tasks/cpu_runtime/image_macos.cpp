#include <dlfcn.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>

#include "tasks/cpu_runtime/image.h"

namespace uncuda::tasks::cpu {

// dyld loads only files, and refuses one that is cut off.
void* load_image(std::string_view image) {
  std::string folder = std::filesystem::temp_directory_path() / "uncuda-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) {
    throw std::runtime_error(folder + ": " + std::strerror(errno));
  }
  const std::string path = folder + "/task.dylib";
  std::ofstream(path, std::ios::binary) << image;
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  std::filesystem::remove_all(folder);
  if (handle == nullptr) {
    throw std::runtime_error(dlerror());
  }
  return handle;
}

}  // namespace uncuda::tasks::cpu
