// Finds cuBLAS and the cuBLASLt that belongs to it.
#pragma once

#include "probe/library.h"

namespace uncuda::probe::cublas {

enum class Kind { kBlas, kLt };

struct Libraries {
  std::optional<Library> blas;
  std::optional<Library> lt;
  std::vector<LoadAttempt> attempts;

  // Throws if it was not found.
  const Library& require(Kind kind) const;
};

// Takes the pair that this process has loaded already. Failing that, looks in
// the toolkit, on the loader's path, then in the wheels under `site_packages`.
Libraries find_libraries(std::span<const std::string> site_packages);

// Neither needs a driver, and recent releases take a null handle.
int version(const Library& library, Kind kind, void* handle);
std::string version_text(const Library& library, Kind kind, int number);

}  // namespace uncuda::probe::cublas
