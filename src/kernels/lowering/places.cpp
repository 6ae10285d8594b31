#include "kernels/lowering/places.h"

#include <algorithm>
#include <array>

namespace uncuda::lowering {
namespace {

constexpr std::array kLibraryFolders{
    "/include/uncuda/", "/include/c++/",  "/cuda_wrappers/", "/torch/include/",
    "/include/cub/",    "/include/cuda/", "/include/thrust/"};

std::string file_of(Metadata location) {
  Metadata file = DIScopeGetFile(DILocationGetScope(location));
  if (file == nullptr) {
    return "";
  }
  const auto text = [file](const auto& get) {
    unsigned size = 0;
    const char* first = get(file, &size);
    return std::string(first, first + size);
  };
  const std::string name = text(DIFileGetFilename);
  const std::string folder = text(DIFileGetDirectory);
  return name.starts_with('/') || folder.empty() ? name : folder + '/' + name;
}

}  // namespace

std::string place_of(Value instruction) {
  std::string place;
  for (Metadata at = InstructionGetDebugLoc(instruction); at != nullptr;
       at = DILocationGetInlinedAt(at)) {
    const std::string file = file_of(at);
    const unsigned line = DILocationGetLine(at);
    const bool is_library =
        std::ranges::any_of(kLibraryFolders, [&](const char* folder) {
          return file.find(folder) != std::string::npos;
        });
    if (place.empty() || !is_library) {
      place = line != 0 ? file + ':' + std::to_string(line) : file;
    }
    if (!is_library) {
      break;
    }
  }
  return place;
}

bool is_in_plain_atomic(Value instruction) {
  Metadata at = InstructionGetDebugLoc(instruction);
  return at != nullptr && file_of(at).ends_with("/device_atomic_functions.h");
}

}  // namespace uncuda::lowering
