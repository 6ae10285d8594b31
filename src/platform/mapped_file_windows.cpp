#include <windows.h>
#include <winioctl.h>

#include <cstdint>
#include <cstring>
#include <filesystem>
#include <memory>
#include <system_error>

#include "platform/mapped_file.h"

namespace uncuda::platform {
namespace {

using OwnedHandle = std::unique_ptr<void, decltype(&CloseHandle)>;

void* or_throw(void* result, const std::string& what) {
  if (result == nullptr || result == INVALID_HANDLE_VALUE) {
    throw std::system_error(
        static_cast<int>(GetLastError()), std::system_category(), what);
  }
  return result;
}

OwnedHandle section_of(HANDLE file, std::uint64_t size) {
  return {
      or_throw(
          CreateFileMappingW(
              file, nullptr, PAGE_READWRITE, static_cast<DWORD>(size >> 32U),
              static_cast<DWORD>(size), nullptr),
          "CreateFileMapping"),
      CloseHandle};
}

OwnedHandle section_of(const std::string& path, std::size_t size) {
  const std::filesystem::path name(std::u8string(path.begin(), path.end()));
  const OwnedHandle file(
      or_throw(
          CreateFileW(
              name.c_str(), GENERIC_READ | GENERIC_WRITE,
              FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr,
              OPEN_ALWAYS, FILE_ATTRIBUTE_NORMAL, nullptr),
          path),
      CloseHandle);
  // Where the file system has no sparse files, the file only takes more room.
  DWORD unused = 0;
  DeviceIoControl(
      file.get(), FSCTL_SET_SPARSE, nullptr, 0, nullptr, 0, &unused, nullptr);
  return section_of(file.get(), size);
}

// A view keeps its section alive.
void* view_of(const OwnedHandle& section, void* address = nullptr) {
  return or_throw(
      MapViewOfFileEx(section.get(), FILE_MAP_WRITE, 0, 0, 0, address),
      "MapViewOfFile");
}

}  // namespace

void* map_file(const std::string& path, std::size_t size) {
  return view_of(section_of(path, size));
}

void unmap_file(void* memory, std::size_t /*size*/) {
  UnmapViewOfFile(memory);
}

void* map_movable(std::size_t size) {
  return view_of(section_of(INVALID_HANDLE_VALUE, size));
}

void move_to_file(void* memory, std::size_t size, const std::string& path) {
  const OwnedHandle section = section_of(path, size);
  void* copy = view_of(section);
  std::memcpy(copy, memory, size);
  UnmapViewOfFile(copy);
  UnmapViewOfFile(memory);
  view_of(section, memory);
}

}  // namespace uncuda::platform
