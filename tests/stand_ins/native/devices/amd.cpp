// Stands in for HIP and ROCm SMI.
// NOLINTBEGIN(bugprone-reserved-identifier)
#define __HIP_PLATFORM_AMD__
#define __HIP_DISABLE_CPP_FUNCTIONS__
// NOLINTEND(bugprone-reserved-identifier)
#include <hip/hip_runtime_api.h>

#include "agreement.h"
#include "machine.h"
#include "probe/devices/interfaces/amd.h"

SAME_FUNCTION(hip::kInit, hipInit);
SAME_FUNCTION(hip::kRuntimeVersion, hipRuntimeGetVersion);
SAME_FUNCTION(hip::kCount, hipGetDeviceCount);
SAME_FUNCTION(hip::kName, hipDeviceGetName);
SAME_FUNCTION(hip::kAddress, hipDeviceGetPCIBusId);
SAME_FUNCTION(hip::kTotalMemory, hipDeviceTotalMem);
SAME_FUNCTION(hip::kSetDevice, hipSetDevice);
SAME_FUNCTION(hip::kMemory, hipMemGetInfo);
SAME_FUNCTION(hip::kAllocate, hipMalloc);
SAME_FUNCTION(hip::kFree, hipFree);

static Machine machine("STAND_IN_AMD");

hipError_t hipInit(unsigned) {
  ANSWER(hipError_t);
}
hipError_t hipRuntimeGetVersion(int* version) {
  ANSWER(hipError_t, *version = 60342134);
}
hipError_t hipGetDeviceCount(int* count) {
  ANSWER(hipError_t, *count = machine.count);
}
hipError_t hipDeviceGetName(char* name, int size, hipDevice_t device) {
  ANSWER(
      hipError_t,
      std::snprintf(name, size, "%s", machine.devices[device].name));
}
hipError_t hipDeviceGetPCIBusId(char* text, int size, int device) {
  ANSWER(
      hipError_t,
      std::snprintf(text, size, "%s", machine.devices[device].address));
}
hipError_t hipDeviceTotalMem(size_t* bytes, hipDevice_t device) {
  ANSWER(hipError_t, *bytes = machine.devices[device].total_mb * kMib);
}
hipError_t hipSetDevice(int device) {
  ANSWER(hipError_t, machine.current = &machine.devices[device]);
}
hipError_t hipMemGetInfo(size_t* free, size_t* total) {
  ANSWER(hipError_t, machine.tell_memory(free, total));
}
hipError_t hipMalloc(void** block, size_t bytes) {
  ANSWER(
      hipError_t, if (!machine.allocate(bytes)) {
        return hipErrorOutOfMemory;
      }* block = &machine);
}
hipError_t hipFree(void*) {
  ANSWER(hipError_t);
}

// There is no ROCm SMI for Windows.
#ifdef __linux__
#include <rocm_smi/rocm_smi.h>

SAME_FUNCTION(rsmi::kInit, rsmi_init);
SAME_FUNCTION(rsmi::kShutdown, rsmi_shut_down);
SAME_FUNCTION(rsmi::kVersion, rsmi_version_str_get);
SAME_FUNCTION(rsmi::kCount, rsmi_num_monitor_devices);
SAME_FUNCTION(rsmi::kName, rsmi_dev_name_get);
SAME_FUNCTION(rsmi::kAddress, rsmi_dev_pci_id_get);
SAME_FUNCTION(rsmi::kTotalMemory, rsmi_dev_memory_total_get);
SAME_FUNCTION(rsmi::kUsedMemory, rsmi_dev_memory_usage_get);

static_assert(rsmi::kNoPermission == RSMI_STATUS_PERMISSION);
static_assert(rsmi::kVram == RSMI_MEM_TYPE_VRAM);
static_assert(rsmi::kDriverComponent == RSMI_SW_COMP_DRIVER);

// ROCm SMI numbers the devices in the opposite order from HIP.
static const Device& managed(uint32_t index) {
  return machine.devices[machine.count - 1 - index];
}

rsmi_status_t rsmi_init(uint64_t) {
  ANSWER(rsmi_status_t);
}
rsmi_status_t rsmi_shut_down() {
  ANSWER(rsmi_status_t);
}
rsmi_status_t rsmi_version_str_get(
    rsmi_sw_component_t, char* text, uint32_t size) {
  ANSWER(rsmi_status_t, std::snprintf(text, size, "6.10.5"));
}
rsmi_status_t rsmi_num_monitor_devices(uint32_t* count) {
  ANSWER(rsmi_status_t, *count = machine.count);
}
rsmi_status_t rsmi_dev_name_get(uint32_t index, char* name, size_t size) {
  ANSWER(rsmi_status_t, std::snprintf(name, size, "%s", managed(index).name));
}
rsmi_status_t rsmi_dev_pci_id_get(uint32_t index, uint64_t* id) {
  ANSWER(
      rsmi_status_t, const Device& it = managed(index);
      *id =
          uint64_t{it.domain} << 32 | it.bus << 8 | it.slot << 3 | it.function);
}
rsmi_status_t rsmi_dev_memory_total_get(
    uint32_t index, rsmi_memory_type_t, uint64_t* bytes) {
  ANSWER(rsmi_status_t, *bytes = managed(index).total_mb * kMib);
}
rsmi_status_t rsmi_dev_memory_usage_get(
    uint32_t index, rsmi_memory_type_t, uint64_t* bytes) {
  ANSWER(
      rsmi_status_t,
      *bytes = (managed(index).total_mb - managed(index).free_mb) * kMib);
}
#endif
