#include "probe/platform/system.h"
#include "probe/platform/vendors.h"

namespace uncuda::probe::platform {
namespace {

// `wheel` is the component's own folder among the wheels of CUDA 11 and 12.
Names cuda_folders(Folders site_packages, const std::string& wheel) {
  Names folders;
  // CUDA 13 moved its DLLs down into x64.
  add_present(
      folders, values_of({"CUDA_PATH", "CUDA_HOME"}),
      {"\\bin\\x64\\", "\\bin\\"});
  folders.emplace_back();
  // Python's path holds the top of a conda environment too. Without Python,
  // the environment that is active stands in for it.
  Names roots(site_packages.begin(), site_packages.end());
  if (roots.empty()) {
    roots = files_in(
        values_of({"VIRTUAL_ENV", "CONDA_PREFIX"}),
        {"\\Lib\\site-packages", ""});
  }
  add_present(
      folders, roots,
      {"\\torch\\lib\\", "\\nvidia\\cu13\\bin\\x86_64\\",
       "\\nvidia\\" + wheel + "\\bin\\", "\\Library\\bin\\x64\\",
       "\\Library\\bin\\"});
  return folders;
}

}  // namespace

// Ascend, Cambricon and ROCm SMI have no Windows libraries.
bool has_probe(std::string_view name) {
  const Names probes = {"setupapi",     "cpu",    "cuda_driver", "nvml",  "hip",
                        "cuda_runtime", "opencl", "level_zero",  "cublas"};
  return std::ranges::count(probes, name) != 0;
}

Names library_files(std::string_view probe, Folders site_packages) {
  if (probe == "cuda_driver") {
    return {"nvcuda.dll"};
  }
  if (probe == "nvml") {
    // Older drivers keep it beside nvidia-smi.
    return {
        "nvml.dll",
        find_variable("ProgramFiles").value_or("C:\\Program Files") +
            "\\NVIDIA Corporation\\NVSMI\\nvml.dll"};
  }
  if (probe == "cuda_runtime") {
    return files_in(
        cuda_folders(site_packages, "cuda_runtime"),
        {"cudart64_13.dll", "cudart64_12.dll", "cudart64_110.dll"});
  }
  if (probe == "hip") {
    return candidates(
        {"amdhip64_7.dll", "amdhip64_6.dll", "amdhip64.dll"}, "HIP_PATH", "bin",
        {});
  }
  return {probe == "level_zero" ? "ze_loader.dll" : "OpenCL.dll"};
}

std::vector<CublasFiles> cublas_files() {
  std::vector<CublasFiles> files;
  for (const std::string suffix : {"64_13.dll", "64_12.dll", "64_11.dll"}) {
    files.push_back({"cublas" + suffix, "cublasLt" + suffix});
  }
  return files;
}

Names cublas_folders(Folders site_packages) {
  return cuda_folders(site_packages, "cublas");
}

}  // namespace uncuda::probe::platform
