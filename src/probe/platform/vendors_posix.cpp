// These are Linux's files. Of the vendors, only Apple serves macOS.
#include "probe/platform/system.h"
#include "probe/platform/vendors.h"

namespace uncuda::probe::platform {

bool has_probe(std::string_view name) {
  if (this_system() == System::kMacos) {
    return name == "cpu" || name == "metal";
  }
  return name == "metal" ? !variable("UNCUDA_METAL_LIBRARY").empty()
                         : name != "setupapi";
}

Names library_files(std::string_view probe, Folders site_packages) {
  // WSL keeps the driver's libraries in a folder of its own.
  const Names with_wsl = {"", "/usr/lib/wsl/lib/"};
  if (probe == "cuda_driver") {
    return files_in(with_wsl, {"libcuda.so.1"});
  }
  if (probe == "nvml") {
    return files_in(with_wsl, {"libnvidia-ml.so.1"});
  }
  if (probe == "cuda_runtime") {
    Names folders;
    add_present(
        folders, site_packages,
        {"/nvidia/cu13/lib/", "/nvidia/cuda_runtime/lib/"});
    folders.emplace_back("/usr/local/cuda/lib64/");
    return candidates(
        {"libcudart.so.13", "libcudart.so.12", "libcudart.so.11.0",
         "libcudart.so"},
        variable("CUDA_PATH").empty() ? "CUDA_HOME" : "CUDA_PATH", "lib64",
        folders);
  }
  if (probe == "hip") {
    return candidates(
        {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5",
         "libamdhip64.so"},
        "ROCM_PATH", "lib", {"/opt/rocm/lib/"});
  }
  return {probe == "level_zero" ? "libze_loader.so.1" : "libOpenCL.so.1"};
}

std::vector<CublasFiles> cublas_files() {
  std::vector<CublasFiles> files;
  for (const std::string suffix : {".so", ".so.13", ".so.12", ".so.11"}) {
    files.push_back({"libcublas" + suffix, "libcublasLt" + suffix});
  }
  return files;
}

Names cublas_folders(Folders site_packages) {
  const Names toolkits = values_of({"CUDA_PATH", "CUDA_HOME"});
  Names folders;
  add_present(
      folders, toolkits.empty() ? Names{"/usr/local/cuda"} : toolkits,
      {"/lib64/", "/lib/"});
  folders.emplace_back();
  add_present(
      folders, site_packages,
      {"/nvidia/cu13/lib/", "/nvidia/cublas/lib/", "/torch/lib/"});
  return folders;
}

}  // namespace uncuda::probe::platform
