#include "probe/devices/allocation.h"
#include "probe/devices/interfaces/nvidia.h"
#include "probe/devices/nvidia_bandwidth.h"
#include "probe/devices/nvml_details.h"

namespace uncuda::probe::devices {
namespace {

const Names kDriverNames = library_files("cuda_driver");
const Names kNvmlNames = library_files("nvml");

void report_version(const std::string& key, int version) {
  if (version > 0) {
    result()[key].set(version);
    result()[key + "_text"].set(dotted({version / 1000, version % 1000 / 10}));
  }
}

void report_capability(const Report& device, int major, int minor) {
  device["compute_capability"].set(dotted({major, minor}));
  device["major"].set(major);
  device["minor"].set(minor);
}

std::optional<nvml::Memory> memory_of(const Api& api, Handle device) {
  nvml::MemoryV2 detailed{};
  detailed.version = nvml::kMemoryV2Version;
  if (api.ask(nvml::kMemoryV2, device, &detailed)) {
    return nvml::Memory{detailed.total, detailed.free, detailed.used};
  }
  nvml::Memory memory{};
  return api.ask(nvml::kMemory, device, &memory) ? std::optional(memory)
                                                 : std::nullopt;
}

// For CUDA's probes. Null if it is absent or does not start.
const Api* started_nvml() {
  static const auto api = Api::open_quietly(kNvmlNames);
  static const bool is_ready = api && api->ask(nvml::kInit);
  return api && is_ready ? &*api : nullptr;
}

// CUDA tells free memory only in a context, which is slow to create and itself
// takes memory while NVML is being read. So its probes ask NVML first.
std::optional<nvml::Memory> memory_without_context(const char* address) {
  const Api* api = started_nvml();
  Handle device = nullptr;
  if (api && api->ask(nvml::kByAddress, address, &device)) {
    return memory_of(*api, device);
  }
  return std::nullopt;
}

// An NVML that does not tell a device's address may still find it by that.
void report_nvml_index(const Report& device, const char* address) {
  const Api* api = started_nvml();
  Handle wanted = nullptr;
  nvml::Pci pci{};
  unsigned count = 0;
  if (!api || !api->ask(nvml::kByAddress, address, &wanted) ||
      api->ask(nvml::kPci, wanted, &pci) || !api->ask(nvml::kCount, &count)) {
    return;
  }
  for (unsigned index = 0; index < count; ++index) {
    if (Handle handle = nullptr;
        api->ask(nvml::kByIndex, index, &handle) && handle == wanted) {
      device["nvml_index"].set(index);
      return;
    }
  }
}

void describe_attributes(const Api& api, int handle, const Report& device) {
  const auto attribute = [&](int which) {
    int value = 0;
    return api.ask(cuda::kAttribute, &value, which, handle) ? value : 0;
  };
  if (const int major = attribute(cuda::kMajor)) {
    report_capability(device, major, attribute(cuda::kMinor));
  }
  if (const int count = attribute(cuda::kMultiprocessorCount)) {
    device["multi_processor_count"].set(count);
  }
  for (const auto& [which, name] : cuda::kCardAttributes) {
    if (int value = 0; api.ask(cuda::kAttribute, &value, which, handle)) {
      device["cuda_attributes"][name].set(value);
    }
  }
  device["integrated"].set(attribute(cuda::kIntegrated) != 0);
  const double bandwidth = bandwidth_gb_s(
      attribute(cuda::kMemoryClockKhz), attribute(cuda::kMemoryBusBits));
  if (bandwidth > 0) {
    device["theoretical_bandwidth_gb_s"].set(bandwidth);
  }
}

void describe_cuda_device(const Api& api, int handle, const Report& device) {
  if (Text name; api.ask(cuda::kName, name.data, Text::kCapacity, handle)) {
    device["name"].set(name.data);
  }
  Text address;
  if (api.ask(cuda::kAddress, address.data, Text::kCapacity, handle)) {
    report_address(device, address.data);
    report_nvml_index(device, address.data);
  }
  describe_attributes(api, handle, device);
  std::size_t free = 0;
  std::size_t total = 0;
  if (api.ask(cuda::kTotalMemory, &total, handle)) {
    device["total_mb"].set(total / kMib);
  }
  Handle context = nullptr;
  if (!memory_without_context(address.data) &&
      api.ask(cuda::kRetainContext, &context, handle)) {
    if (api.ask(cuda::kSetContext, context) &&
        api.ask(cuda::kMemory, &free, &total)) {
      report_memory(device, free, total);
    }
    api.ask(cuda::kReleaseContext, handle);
  }
}

void probe_driver(Arguments) {
  const auto api = Api::open(kDriverNames);
  if (!api) {
    return;
  }
  report_visibility({"CUDA_VISIBLE_DEVICES"});
  if (int version = 0; api->ask(cuda::kVersion, &version)) {
    report_version("driver_version", version);
  }
  api->require(cuda::kInit, 0);
  int count = 0;
  api->require(cuda::kCount, &count);
  report_count(count);
  for (int index = 0; index < count; ++index) {
    int handle = 0;
    api->require(cuda::kDevice, &handle, index);
    describe_cuda_device(*api, handle, report_device(index, "nvidia", "gpu"));
  }
}

// Of the first device, as a card holds it.
void report_runtime_memory(const Api& api) {
  Text address;
  api.ask(cudart::kAddress, address.data, Text::kCapacity, 0);
  std::size_t free = 0;
  std::size_t total = 0;
  if (const auto memory = memory_without_context(address.data)) {
    free = memory->free;
    total = memory->total;
    result()["memory_source"].set("nvml");
  } else {
    api.require(cudart::kSetDevice, 0);
    const Finally reset([&] { api.ask(cudart::kReset); });
    api.require(cudart::kMemory, &free, &total);
    result()["memory_source"].set("cuda_runtime");
  }
  result()["free_memory_mb"].set(free / kMib);
  result()["total_memory_mb"].set(total / kMib);
}

void probe_runtime(Arguments site_packages) {
  const auto api = Api::open(library_files("cuda_runtime", site_packages));
  if (!api) {
    return;
  }
  if (int version = 0; api->ask(cudart::kRuntimeVersion, &version)) {
    report_version("runtime_version", version);
  }
  if (int version = 0; api->ask(cudart::kDriverVersion, &version)) {
    report_version("driver_version", version);
  }
  int count = 0;
  api->require(cudart::kCount, &count);
  report_count(count);
  for (int index = 0; index < count; ++index) {
    const Report device = report_device(index, "nvidia", "gpu");
    if (Text address;
        api->ask(cudart::kAddress, address.data, Text::kCapacity, index)) {
      report_address(device, address.data);
    }
  }
  if (count > 0) {
    report_runtime_memory(*api);
  }
}

void describe_nvml_device(const Api& api, Handle handle, const Report& device) {
  if (nvml::Pci pci{}; api.ask(nvml::kPci, handle, &pci)) {
    report_address(device, pci.address);
  }
  if (Text name; api.ask(nvml::kName, handle, name.data, Text::kCapacity)) {
    device["name"].set(name.data);
  }
  if (Text uuid; api.ask(nvml::kUuid, handle, uuid.data, Text::kCapacity)) {
    device["uuid"].set(uuid.data);
  }
  if (int major = 0, minor = 0;
      api.ask(nvml::kCapability, handle, &major, &minor)) {
    report_capability(device, major, minor);
  }
  if (const auto memory = memory_of(api, handle)) {
    report_memory(device, memory->free, memory->total);
    device["used_mb"].set(memory->used / kMib);
  }
}

void probe_nvml(Arguments) {
  const auto api = Api::open(kNvmlNames);
  if (!api) {
    return;
  }
  api->require(nvml::kInit);
  const Finally shutdown([&api = *api] { api.ask(nvml::kShutdown); });
  const NvmlQueries system(*api, result());
  if (Text version;
      system.ask(nvml::kDriverVersion, version.data, Text::kCapacity)) {
    result()["driver_version"].set(version.data);
  }
  if (Text version;
      system.ask(nvml::kOwnVersion, version.data, Text::kCapacity)) {
    result()["nvml_version"].set(version.data);
  }
  if (int version = 0; system.ask(nvml::kCudaVersion, &version)) {
    report_version("cuda_driver_version", version);
  }
  unsigned count = 0;
  api->require(nvml::kCount, &count);
  report_count(count);
  std::vector<Handle> listed;
  for (unsigned index = 0; index < count; ++index) {
    // A scheduler may deny a job some of the GPUs that NVML counts.
    if (Handle handle = nullptr; api->ask(nvml::kByIndex, index, &handle)) {
      const Report device = report_device(std::ssize(listed), "nvidia", "gpu");
      listed.push_back(handle);
      device["index"].set(index);
      describe_nvml_device(*api, handle, device);
    }
  }
  // These come last, so that a crash among them loses no device.
  for (std::size_t at = 0; at < listed.size(); ++at) {
    report_nvml_details(*api, listed[at], result()["devices"][at]["nvml"]);
  }
}

const Registration kDriver("cuda_driver", probe_driver);
const Registration kRuntime("cuda_runtime", probe_runtime);
const Registration kNvml("nvml", probe_nvml);

}  // namespace

void allocate_with_cuda(const AllocationPlan& plan) {
  const Api api = open_to_allocate(kDriverNames);
  api.require(cuda::kInit, 0);
  int device = 0;
  api.require(cuda::kDevice, &device, plan.device);
  Handle context = nullptr;
  api.require(cuda::kRetainContext, &context, device);
  const Finally release([&] { api.ask(cuda::kReleaseContext, device); });
  api.require(cuda::kSetContext, context);
  allocate_in_steps<std::uint64_t>(
      plan,
      [&](std::uint64_t* block, std::size_t bytes) {
        api.require(cuda::kAllocate, block, bytes);
      },
      [&](std::uint64_t block) { api.ask(cuda::kFree, block); });
}

}  // namespace uncuda::probe::devices
