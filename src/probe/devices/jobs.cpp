#include "probe/parts.h"
#include "probe/platform/vendors.h"

namespace uncuda::probe::devices {

std::vector<Job> jobs(const Context& context) {
  Job runtime{"cuda_runtime", {"cuda_runtime"}};
  for (const Json& folder : at(context, "python/site_packages")) {
    runtime.command.push_back(folder.get<std::string>());
  }
  std::vector<Job> all;
  for (const char* name :
       {"sysfs", "setupapi", "cpu", "cuda_driver", "nvml", "hip", "rocm_smi",
        "ascendcl", "dcmi", "cndev", "metal", "opencl"}) {
    all.push_back({name, {name}});
  }
  all.push_back(runtime);
  // Free memory is a question for Level Zero's management interface.
  all.push_back({"level_zero", {"level_zero"}, {{"ZES_ENABLE_SYSMAN", "1"}}});
  std::erase_if(
      all, [](const Job& job) { return !platform::has_probe(job.name); });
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
