#include "probe/devices/allocation.h"
#include "probe/devices/interfaces/amd.h"

namespace uncuda::probe::devices {
namespace {

void probe_hip(Arguments) {
  const auto api = Api::open(library_files("hip"));
  if (!api) {
    return;
  }
  report_visibility(
      {"HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"});
  if (int version = 0; api->ask(hip::kRuntimeVersion, &version)) {
    result()["runtime_version"].set(version);
    result()["runtime_version_text"].set(
        dotted({version / 10000000, version / 100000 % 100, version % 100000}));
  }
  api->require(hip::kInit, 0);
  int count = 0;
  api->require(hip::kCount, &count);
  report_count(count);
  for (int index = 0; index < count; ++index) {
    const Report device = report_device(index, "amd", "gpu");
    if (Text address;
        api->ask(hip::kAddress, address.data, Text::kCapacity, index)) {
      report_address(device, address.data);
    }
    if (Text name; api->ask(hip::kName, name.data, Text::kCapacity, index)) {
      device["name"].set(name.data);
    }
    std::size_t free = 0;
    std::size_t total = 0;
    if (api->ask(hip::kSetDevice, index) &&
        api->ask(hip::kMemory, &free, &total)) {
      report_memory(device, free, total);
    } else if (api->ask(hip::kTotalMemory, &total, index)) {
      device["total_mb"].set(total / kMib);
    }
  }
}

void probe_smi(Arguments) {
  const auto api = Api::open(candidates(
      {"librocm_smi64.so.1", "librocm_smi64.so.7", "librocm_smi64.so"},
      "ROCM_PATH", "lib", {"/opt/rocm/lib/"}));
  if (!api) {
    return;
  }
  api->require(rsmi::kInit, 0);
  const Finally shutdown([&api = *api] { api.ask(rsmi::kShutdown); });
  if (Text version; api->ask(
          rsmi::kVersion, rsmi::kDriverComponent, version.data,
          Text::kCapacity)) {
    result()["driver_version"].set(version.data);
  }
  unsigned count = 0;
  api->require(rsmi::kCount, &count);
  report_count(count);
  for (unsigned index = 0; index < count; ++index) {
    const Report device = report_device(index, "amd", "gpu");
    if (std::uint64_t id = 0; api->ask(rsmi::kAddress, index, &id)) {
      report_address(
          device, id >> 32, (id >> 8) & 0xff, (id >> 3) & 0x1f, id & 7);
    }
    if (Text name; api->ask(rsmi::kName, index, name.data, Text::kCapacity)) {
      device["name"].set(name.data);
    }
    std::uint64_t total = 0;
    std::uint64_t used = 0;
    if (api->ask(rsmi::kTotalMemory, index, rsmi::kVram, &total) &&
        api->ask(rsmi::kUsedMemory, index, rsmi::kVram, &used) &&
        used <= total) {
      report_memory(device, total - used, total);
    }
  }
}

const Registration kHip("hip", probe_hip);
const Registration kSmi("rocm_smi", probe_smi);

}  // namespace

void allocate_with_hip(const AllocationPlan& plan) {
  const Api api = open_to_allocate(library_files("hip"));
  api.require(hip::kInit, 0);
  api.require(hip::kSetDevice, plan.device);
  allocate_in_steps<void*>(
      plan,
      [&](void** block, std::size_t bytes) {
        api.require(hip::kAllocate, block, bytes);
      },
      [&](void* block) { api.ask(hip::kFree, block); });
}

}  // namespace uncuda::probe::devices
