#include "probe/cublas/libraries.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "probe/cublas/calls.h"

namespace uncuda::probe::cublas {
namespace {

constexpr std::array kSuffixes = {".so", ".so.13", ".so.12", ".so.11"};

bool exists(const std::string& path) {
  return access(path.c_str(), F_OK) == 0;
}

std::vector<std::string> toolkits() {
  std::vector<std::string> roots;
  for (const char* variable : {"CUDA_PATH", "CUDA_HOME"}) {
    const char* root = std::getenv(variable);
    if (root != nullptr && *root != '\0') {
      roots.emplace_back(root);
    }
  }
  if (roots.empty()) {
    roots.emplace_back("/usr/local/cuda");
  }
  return roots;
}

// What to put before a library's name, in order. Nothing asks the loader.
std::vector<std::string> prefixes(std::span<const std::string> site_packages) {
  std::vector<std::string> found;
  const auto add = [&](const std::string& folder) {
    if (exists(folder) && std::ranges::count(found, folder) == 0) {
      found.push_back(folder);
    }
  };
  for (const std::string& root : toolkits()) {
    add(root + "/lib64/");
    add(root + "/lib/");
  }
  found.emplace_back();
  for (const std::string& root : site_packages) {
    add(root + "/nvidia/cu13/lib/");
    add(root + "/nvidia/cublas/lib/");
    add(root + "/torch/lib/");
  }
  return found;
}

std::optional<Library> open(
    const std::string& name, std::vector<LoadAttempt>& attempts) {
  return Library::open({&name, 1}, attempts);
}

// A second cuBLAS would be bound to the first one's cuBLASLt.
std::optional<Library> loaded_blas() {
  for (const char* suffix : kSuffixes) {
    const std::string name = std::string("libcublas") + suffix;
    if (dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD) != nullptr) {
      std::vector<LoadAttempt> ignored;
      return open(name, ignored);
    }
  }
  return std::nullopt;
}

std::optional<Library> open_blas(
    const std::string& prefix, const char* suffix,
    std::vector<LoadAttempt>& attempts) {
  const std::string path = prefix + "libcublas" + suffix;
  if (prefix.empty() || !exists(path)) {
    return open(path, attempts);
  }
  // Loading its neighbour first keeps the loader from choosing another.
  const std::string neighbour = prefix + "libcublasLt" + suffix;
  void* lt = dlopen(neighbour.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (lt == nullptr) {
    // A folder may have the unversioned link for only one of the two.
    const bool is_broken = exists(neighbour) || !path.ends_with(".so");
    attempts.push_back({path, dlerror(), is_broken});
    return std::nullopt;
  }
  auto blas = open(path, attempts);
  if (!blas) {
    dlclose(lt);
  }
  return blas;
}

std::optional<Library> lt_used_by(
    const Library& blas, std::vector<LoadAttempt>& attempts) {
  const void* symbol = blas.find<void>(abi::cublasLtCreate.name);
  Dl_info owner{};
  if (symbol == nullptr || dladdr(symbol, &owner) == 0) {
    return std::nullopt;
  }
  return open(owner.dli_fname, attempts);
}

std::optional<Library> first(
    const std::vector<std::string>& places, const auto& try_to_open) {
  for (const std::string& prefix : places) {
    for (const char* suffix : kSuffixes) {
      if (auto library = try_to_open(prefix, suffix)) {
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
  auto places = prefixes(site_packages);
  Libraries found;
  found.blas = loaded_blas();
  if (!found.blas) {
    found.blas = first(places, [&](const auto& prefix, const char* suffix) {
      return open_blas(prefix, suffix, found.attempts);
    });
  }
  if (found.blas) {
    found.lt = lt_used_by(*found.blas, found.attempts);
    // One that is bound to no cuBLASLt goes with its neighbour.
    const std::string& path = found.blas->path();
    places = {path.substr(0, path.rfind('/') + 1)};
  }
  if (!found.lt) {
    found.lt = first(places, [&](const auto& prefix, const char* suffix) {
      return open(prefix + "libcublasLt" + suffix, found.attempts);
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
