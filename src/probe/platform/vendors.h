// Which vendors' libraries exist for this system, and where they are kept.
#pragma once

#include <span>

#include "probe/text.h"

namespace uncuda::probe::platform {

using Folders = std::span<const std::string>;

// Whether the probe of this name has anything to ask here.
bool has_probe(std::string_view name);

// The names and paths to try, in order, for the library of the probe
// "cuda_driver", "nvml", "cuda_runtime", "hip", "level_zero" or "opencl".
Names library_files(std::string_view probe, Folders site_packages = {});

struct CublasFiles {
  std::string blas;
  std::string lt;
};
// For each release, in the order in which they are tried.
std::vector<CublasFiles> cublas_files();
// Each ends in a separator. An empty one leaves the search to the loader.
Names cublas_folders(Folders site_packages);

// Each name in each folder.
Names files_in(const Names& folders, const Names& names);
// Each name in the `subfolder` of `root_variable`, if that is set; then on the
// loader's path; then in each of `folders`, which end in a separator.
Names candidates(
    const Names& names, const char* root_variable, const char* subfolder,
    Names folders);
// Those of each root's subfolders that exist, and are not in `folders` yet.
void add_present(Names& folders, Folders roots, const Names& subfolders);
// The values of those that are set.
Names values_of(std::initializer_list<const char*> variables);

}  // namespace uncuda::probe::platform
