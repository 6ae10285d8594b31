#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>

#include "tasks/cpu_runtime/image.h"

namespace uncuda::tasks::cpu {
namespace {

// The loader would map a cut-off file, and crash on touching what is missing.
bool is_whole_elf(std::string_view image) {
  const auto holds = [&](std::uint64_t offset, std::uint64_t size) {
    return offset <= image.size() && size <= image.size() - offset;
  };
  ElfW(Ehdr) header;
  if (!holds(0, sizeof header) || !image.starts_with(ELFMAG)) {
    return false;
  }
  std::memcpy(&header, image.data(), sizeof header);
  ElfW(Phdr) segment;
  if (!holds(header.e_phoff, header.e_phnum * sizeof segment)) {
    return false;
  }
  for (std::size_t index = 0; index < header.e_phnum; ++index) {
    std::memcpy(
        &segment, &image[header.e_phoff + index * sizeof segment],
        sizeof segment);
    if (!holds(segment.p_offset, segment.p_filesz)) {
      return false;
    }
  }
  return true;
}

// The loader knows libraries by their paths, and descriptors are reused. So the
// path spells out `serial`, in steps that lead nowhere.
std::string unique_path(int descriptor, std::uint64_t serial) {
  std::string path = "/proc/self/fd/";
  for (; serial != 0; serial /= 2) {
    path += serial % 2 != 0 ? "./" : ".//";
  }
  return path + std::to_string(descriptor);
}

}  // namespace

void* load_image(std::string_view image) {
  static std::uint64_t attempts = 0;
  if (!is_whole_elf(image)) {
    throw std::runtime_error("its binary is not a complete ELF shared object");
  }
  const int descriptor = memfd_create("uncuda-task", MFD_CLOEXEC);
  if (descriptor < 0) {
    throw std::runtime_error(std::strerror(errno));
  }
  for (std::string_view rest = image; !rest.empty();) {
    const ssize_t written = write(descriptor, rest.data(), rest.size());
    if (written < 0) {
      const int error = errno;
      close(descriptor);
      throw std::runtime_error(std::strerror(error));
    }
    rest.remove_prefix(written);
  }
  const std::string path = unique_path(descriptor, ++attempts);
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  close(descriptor);
  if (handle == nullptr) {
    const std::string reason = dlerror();
    throw std::runtime_error(
        reason.substr(reason.starts_with(path) ? path.size() + 2 : 0));
  }
  return handle;
}

}  // namespace uncuda::tasks::cpu
