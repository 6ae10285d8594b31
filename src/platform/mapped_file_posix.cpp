#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "platform/mapped_file.h"

namespace uncuda::platform {
namespace {

constexpr int kReadAndWrite = PROT_READ | PROT_WRITE;

// With `content`, the file gets those bytes and takes their place in memory.
void* map_shared(const std::string& path, std::size_t size, void* content) {
  const int file = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  const auto length = static_cast<off_t>(size);
  void* memory = MAP_FAILED;
  if (file >= 0 &&
      (content == nullptr ? ftruncate(file, length) == 0
                          : write(file, content, size) == length)) {
    const int flags = MAP_SHARED | (content == nullptr ? 0 : MAP_FIXED);
    memory = mmap(content, size, kReadAndWrite, flags, file, 0);
  }
  const int error = errno;
  if (file >= 0) {
    close(file);
  }
  if (memory == MAP_FAILED) {
    throw std::system_error(error, std::generic_category(), path);
  }
  return memory;
}

}  // namespace

void* map_file(const std::string& path, std::size_t size) {
  void* memory = map_shared(path, size, nullptr);
  // Or each first touch would read megabytes of holes ahead.
  madvise(memory, size, MADV_RANDOM);
  return memory;
}

void unmap_file(void* memory, std::size_t size) {
  munmap(memory, size);
}

void* map_movable(std::size_t size) {
  void* memory =
      mmap(nullptr, size, kReadAndWrite, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) {
    throw std::system_error(errno, std::generic_category(), "mmap");
  }
  return memory;
}

void move_to_file(void* memory, std::size_t size, const std::string& path) {
  map_shared(path, size, memory);
}

}  // namespace uncuda::platform
