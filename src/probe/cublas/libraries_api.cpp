#include "probe/cublas/libraries.h"

#include <algorithm>

#include "probe/cublas/calls.h"
#include "probe/platform/vendors.h"

namespace uncuda::probe::cublas {
namespace {

using platform::CublasFiles;

std::optional<Library> open(
    const std::string& name, std::vector<LoadAttempt>& attempts) {
  return Library::open({&name, 1}, attempts);
}

// A second cuBLAS would be bound to the first one's cuBLASLt.
std::optional<Library> loaded_blas() {
  for (const CublasFiles& files : platform::cublas_files()) {
    if (platform::is_loaded(files.blas)) {
      std::vector<LoadAttempt> ignored;
      return open(files.blas, ignored);
    }
  }
  return std::nullopt;
}

std::optional<Library> open_blas(
    const std::string& prefix, const CublasFiles& files,
    std::vector<LoadAttempt>& attempts) {
  const std::string path = prefix + files.blas;
  if (prefix.empty() || !platform::is_present(path)) {
    return open(path, attempts);
  }
  // Loading its neighbour first keeps the loader from choosing another.
  const std::string neighbour = prefix + files.lt;
  const auto lt = platform::load_library(neighbour, platform::Scope::kLocal);
  if (lt.handle == nullptr) {
    // A folder may have the unversioned link for only one of the two.
    const bool is_broken =
        platform::is_present(neighbour) || !path.ends_with(".so");
    attempts.push_back({path, lt.error, is_broken});
    return std::nullopt;
  }
  auto blas = open(path, attempts);
  if (!blas) {
    platform::unload_library(lt.handle);
  }
  return blas;
}

std::optional<Library> lt_used_by(
    const Library& blas, std::vector<LoadAttempt>& attempts) {
  const void* symbol = blas.find<void>(abi::cublasLtCreate.name);
  const std::string owner = symbol == nullptr ? "" : platform::file_at(symbol);
  return owner.empty() ? std::nullopt : open(owner, attempts);
}

std::optional<Library> first(
    const std::vector<std::string>& places, const auto& try_to_open) {
  for (const std::string& prefix : places) {
    for (const CublasFiles& files : platform::cublas_files()) {
      if (auto library = try_to_open(prefix, files)) {
        return library;
      }
    }
  }
  return std::nullopt;
}

}  // namespace

const Library& Libraries::require(Kind kind) const {
  const std::optional<Library>& library = kind == Kind::kBlas ? blas : lt;
  if (library) {
    return *library;
  }
  const std::string name = kind == Kind::kBlas ? "cuBLAS" : "cuBLASLt";
  const auto broken = std::ranges::find_if(attempts, &LoadAttempt::is_broken);
  throw std::runtime_error(
      broken != attempts.end()
          ? name + " does not load: " + broken->error
          : name +
                " is not in the CUDA toolkit, on the loader's path or in a "
                "wheel");
}

Libraries find_libraries(std::span<const std::string> site_packages) {
  auto places = platform::cublas_folders(site_packages);
  Libraries found;
  found.blas = loaded_blas();
  if (!found.blas) {
    found.blas =
        first(places, [&](const auto& prefix, const CublasFiles& files) {
          return open_blas(prefix, files, found.attempts);
        });
  }
  if (found.blas) {
    found.lt = lt_used_by(*found.blas, found.attempts);
    // One that is bound to no cuBLASLt goes with its neighbour.
    const std::string& path = found.blas->path();
    places = {path.substr(0, path.find_last_of("/\\") + 1)};
  }
  if (!found.lt) {
    found.lt = first(places, [&](const auto& prefix, const CublasFiles& files) {
      return open(prefix + files.lt, found.attempts);
    });
  }
  return found;
}

int version(const Library& library, Kind kind, void* handle) {
  if (kind == Kind::kLt) {
    return static_cast<int>(bind(library, abi::cublasLtGetVersion)());
  }
  int number = 0;
  call(library, abi::cublasGetVersion_v2, handle, &number);
  return number;
}

std::string version_text(const Library& library, Kind kind, int number) {
  // The parts are surer, since older releases pack the number differently.
  const auto part = [&](int property, int packed) {
    try {
      int answer = 0;
      call(
          library,
          kind == Kind::kLt ? abi::cublasLtGetProperty : abi::cublasGetProperty,
          property, &answer);
      return std::to_string(answer);
    } catch (const std::runtime_error&) {
      return std::to_string(packed);
    }
  };
  return part(abi::kMajorVersion, number / 10000) + "." +
         part(abi::kMinorVersion, number / 100 % 100) + "." +
         part(abi::kPatchLevel, number % 100);
}

}  // namespace uncuda::probe::cublas
