#include <unistd.h>

#include "probe/parts.h"

namespace uncuda::probe::devices {

std::vector<Job> jobs(const Context& context) {
  Job runtime{"cuda_runtime", {"cuda_runtime"}};
  for (const Json& packages : at(context, "python/site_packages")) {
    for (const char* wheel : {"/nvidia/cu13/lib", "/nvidia/cuda_runtime/lib"}) {
      const std::string folder = packages.get<std::string>() + wheel;
      if (access(folder.c_str(), F_OK) == 0) {
        runtime.command.push_back(folder);
      }
    }
  }
  std::vector<Job> all;
  for (const char* name :
       {"sysfs", "cpu", "cuda_driver", "nvml", "hip", "rocm_smi", "ascendcl",
        "dcmi", "cndev", "opencl"}) {
    all.push_back({name, {name}});
  }
  all.push_back(runtime);
  // Free memory is a question for Level Zero's management interface.
  all.push_back({"level_zero", {"level_zero"}, {{"ZES_ENABLE_SYSMAN", "1"}}});
  return all;
}

std::optional<Job> allocation_job(
    const Json& device, std::int64_t step_mb, std::int64_t steps) {
  for (const char* api : {"cuda_driver", "hip", "ascendcl"}) {
    if (const auto index = integer_at(at(device, "indices"), api)) {
      return Job{
          "allocate",
          {"allocate", api, std::to_string(*index), std::to_string(step_mb),
           std::to_string(steps)}};
    }
  }
  return std::nullopt;
}

}  // namespace uncuda::probe::devices
