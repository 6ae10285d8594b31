// Stands in for NVIDIA's driver, runtime and NVML.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <nvml.h>

#include "agreement.h"
#include "machine.h"
#include "probe/devices/interfaces/nvidia.h"

SAME_FUNCTION(cuda::kInit, cuInit);
SAME_FUNCTION(cuda::kVersion, cuDriverGetVersion);
SAME_FUNCTION(cuda::kCount, cuDeviceGetCount);
SAME_FUNCTION(cuda::kDevice, cuDeviceGet);
SAME_FUNCTION(cuda::kName, cuDeviceGetName);
SAME_FUNCTION(cuda::kTotalMemory, cuDeviceTotalMem_v2);
SAME_FUNCTION(cuda::kAddress, cuDeviceGetPCIBusId);
SAME_FUNCTION(cuda::kAttribute, cuDeviceGetAttribute);
SAME_FUNCTION(cuda::kRetainContext, cuDevicePrimaryCtxRetain);
SAME_FUNCTION(cuda::kReleaseContext, cuDevicePrimaryCtxRelease_v2);
SAME_FUNCTION(cuda::kSetContext, cuCtxSetCurrent);
SAME_FUNCTION(cuda::kMemory, cuMemGetInfo_v2);
SAME_FUNCTION(cuda::kAllocate, cuMemAlloc_v2);
SAME_FUNCTION(cuda::kFree, cuMemFree_v2);
SAME_FUNCTION(cudart::kRuntimeVersion, cudaRuntimeGetVersion);
SAME_FUNCTION(cudart::kDriverVersion, cudaDriverGetVersion);
SAME_FUNCTION(cudart::kCount, cudaGetDeviceCount);
SAME_FUNCTION(cudart::kAddress, cudaDeviceGetPCIBusId);
SAME_FUNCTION(cudart::kSetDevice, cudaSetDevice);
SAME_FUNCTION(cudart::kMemory, cudaMemGetInfo);
SAME_FUNCTION(cudart::kReset, cudaDeviceReset);
SAME_FUNCTION(nvml::kInit, nvmlInit_v2);
SAME_FUNCTION(nvml::kShutdown, nvmlShutdown);
SAME_FUNCTION(nvml::kDriverVersion, nvmlSystemGetDriverVersion);
SAME_FUNCTION(nvml::kCudaVersion, nvmlSystemGetCudaDriverVersion_v2);
SAME_FUNCTION(nvml::kCount, nvmlDeviceGetCount_v2);
SAME_FUNCTION(nvml::kByIndex, nvmlDeviceGetHandleByIndex_v2);
SAME_FUNCTION(nvml::kByAddress, nvmlDeviceGetHandleByPciBusId_v2);
SAME_FUNCTION(nvml::kName, nvmlDeviceGetName);
SAME_FUNCTION(nvml::kUuid, nvmlDeviceGetUUID);
SAME_FUNCTION(nvml::kPci, nvmlDeviceGetPciInfo_v3);
SAME_FUNCTION(nvml::kCapability, nvmlDeviceGetCudaComputeCapability);
SAME_FUNCTION(nvml::kMemory, nvmlDeviceGetMemoryInfo);
SAME_FUNCTION(nvml::kMemoryV2, nvmlDeviceGetMemoryInfo_v2);
SAME_FUNCTION(nvml::kErrorText, nvmlErrorString);
SAME_FUNCTION(nvml::kOwnVersion, nvmlSystemGetNVMLVersion);
SAME_FUNCTION(nvml::kClock, nvmlDeviceGetClockInfo);
SAME_FUNCTION(nvml::kMaxClock, nvmlDeviceGetMaxClockInfo);
SAME_FUNCTION(nvml::kTemperature, nvmlDeviceGetTemperature);
SAME_FUNCTION(nvml::kVbios, nvmlDeviceGetVbiosVersion);
SAME_FUNCTION(nvml::kBar1, nvmlDeviceGetBAR1MemoryInfo);
SAME_FUNCTION(nvml::kUtilization, nvmlDeviceGetUtilizationRates);
SAME_FUNCTION(nvml::kDisplayActive, nvmlDeviceGetDisplayActive);
SAME_FUNCTION(nvml::kDriverModel, nvmlDeviceGetDriverModel_v2);
SAME_FUNCTION(nvml::kCores, nvmlDeviceGetNumGpuCores);
SAME_FUNCTION(nvml::kBusBits, nvmlDeviceGetMemoryBusWidth);
SAME_FUNCTION(nvml::kLinkGeneration, nvmlDeviceGetCurrPcieLinkGeneration);
SAME_FUNCTION(nvml::kMaxLinkGeneration, nvmlDeviceGetMaxPcieLinkGeneration);
SAME_FUNCTION(nvml::kLinkWidth, nvmlDeviceGetCurrPcieLinkWidth);
SAME_FUNCTION(nvml::kMaxLinkWidth, nvmlDeviceGetMaxPcieLinkWidth);
SAME_FUNCTION(nvml::kLinkSpeed, nvmlDeviceGetPcieSpeed);
SAME_FUNCTION(nvml::kMilliwatts, nvmlDeviceGetPowerUsage);
SAME_FUNCTION(nvml::kMaxMilliwatts, nvmlDeviceGetEnforcedPowerLimit);
SAME_FUNCTION(nvml::kFanSpeed, nvmlDeviceGetFanSpeed);
SAME_FUNCTION(nvml::kArchitecture, nvmlDeviceGetArchitecture);

static_assert(cuda::kStubLibrary == CUDA_ERROR_STUB_LIBRARY);
static_assert(cuda::kDriverMismatch == CUDA_ERROR_SYSTEM_DRIVER_MISMATCH);
static_assert(
    cuda::kCompatibilityUnsupported ==
    CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE);
static_assert(
    cuda::kMultiprocessorCount == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
static_assert(cuda::kIntegrated == CU_DEVICE_ATTRIBUTE_INTEGRATED);
static_assert(cuda::kMemoryClockKhz == CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
static_assert(
    cuda::kMemoryBusBits == CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH);
static_assert(cuda::kMajor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
static_assert(cuda::kMinor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
static_assert(nvml::kNoPermission == NVML_ERROR_NO_PERMISSION);
static_assert(nvml::kVersionMismatch == NVML_ERROR_LIB_RM_VERSION_MISMATCH);
static_assert(nvml::kMemoryV2Version == nvmlMemory_v2);
static_assert(nvml::kGpuSensor == NVML_TEMPERATURE_GPU);

template <std::size_t kCount>
constexpr bool names(
    const Named (&table)[kCount], int value, std::string_view name) {
  for (const Named& entry : table) {
    if (entry.name == name) {
      return entry.value == value;
    }
  }
  return false;
}
static_assert(names(nvml::kClocks, NVML_CLOCK_GRAPHICS, "graphics"));
static_assert(names(nvml::kClocks, NVML_CLOCK_SM, "sm"));
static_assert(names(nvml::kClocks, NVML_CLOCK_MEM, "memory"));
static_assert(names(nvml::kDriverModels, NVML_DRIVER_WDDM, "WDDM"));
static_assert(names(nvml::kDriverModels, NVML_DRIVER_WDM, "TCC"));
static_assert(names(nvml::kDriverModels, NVML_DRIVER_MCDM, "MCDM"));
static_assert(names(nvml::kArchitectures, NVML_DEVICE_ARCH_KEPLER, "Kepler"));
static_assert(names(nvml::kArchitectures, NVML_DEVICE_ARCH_MAXWELL, "Maxwell"));
static_assert(names(nvml::kArchitectures, NVML_DEVICE_ARCH_PASCAL, "Pascal"));
static_assert(names(nvml::kArchitectures, NVML_DEVICE_ARCH_VOLTA, "Volta"));
static_assert(names(nvml::kArchitectures, NVML_DEVICE_ARCH_TURING, "Turing"));
static_assert(names(nvml::kArchitectures, NVML_DEVICE_ARCH_AMPERE, "Ampere"));
static_assert(names(nvml::kArchitectures, NVML_DEVICE_ARCH_ADA, "Ada"));
static_assert(names(nvml::kArchitectures, NVML_DEVICE_ARCH_HOPPER, "Hopper"));
static_assert(
    names(nvml::kArchitectures, NVML_DEVICE_ARCH_BLACKWELL, "Blackwell"));

SAME_FIELD(nvml::Memory, total, nvmlMemory_t, total);
SAME_FIELD(nvml::Memory, free, nvmlMemory_t, free);
SAME_FIELD(nvml::Memory, used, nvmlMemory_t, used);
SAME_FIELD(nvml::MemoryV2, version, nvmlMemory_v2_t, version);
SAME_FIELD(nvml::MemoryV2, total, nvmlMemory_v2_t, total);
SAME_FIELD(nvml::MemoryV2, free, nvmlMemory_v2_t, free);
SAME_FIELD(nvml::MemoryV2, used, nvmlMemory_v2_t, used);
SAME_FIELD(nvml::MemoryV2, reserved, nvmlMemory_v2_t, reserved);
SAME_FIELD(nvml::Memory, total, nvmlBAR1Memory_t, bar1Total);
SAME_FIELD(nvml::Memory, used, nvmlBAR1Memory_t, bar1Used);
SAME_FIELD(nvml::Utilization, gpu, nvmlUtilization_t, gpu);
SAME_FIELD(nvml::Utilization, memory, nvmlUtilization_t, memory);
SAME_FIELD(nvml::Pci, domain, nvmlPciInfo_t, domain);
SAME_FIELD(nvml::Pci, bus, nvmlPciInfo_t, bus);
SAME_FIELD(nvml::Pci, device, nvmlPciInfo_t, device);
SAME_FIELD(nvml::Pci, device_id, nvmlPciInfo_t, pciDeviceId);
SAME_FIELD(nvml::Pci, subsystem_id, nvmlPciInfo_t, pciSubSystemId);
SAME_FIELD(nvml::Pci, address, nvmlPciInfo_t, busId);

static Machine machine("STAND_IN_NVIDIA");

static int setting(const char* variable, int otherwise) {
  const char* value = std::getenv(variable);
  return value ? std::stoi(value) : otherwise;
}

static int driver_version() {
  return setting("STAND_IN_CUDA_VERSION", 13000);
}

static int attribute_value(CUdevice_attribute which) {
  switch (which) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
      return 8;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
      return 108;
    case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE:
      return 15001000;
    case CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH:
      return 256;
    case CU_DEVICE_ATTRIBUTE_INTEGRATED:
      return setting("STAND_IN_INTEGRATED", 0);
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
      return 0;
    default:
      // So that a test can tell which attribute was asked for.
      return 1024 * which;
  }
}

static void write_address(char* text, int size, const Device& it, int width) {
  std::snprintf(
      text, size, "%0*X:%02X:%02X.0", width, it.domain, it.bus, it.slot);
}

struct CUctx_st : Device {};
struct nvmlDevice_st : Device {};

CUresult cuInit(unsigned) {
  ANSWER(CUresult, if (machine.count == 0) { return CUDA_ERROR_NO_DEVICE; });
}
CUresult cuDriverGetVersion(int* version) {
  ANSWER(CUresult, *version = driver_version());
}
CUresult cuDeviceGetCount(int* count) {
  ANSWER(CUresult, *count = machine.count);
}
CUresult cuDeviceGet(CUdevice* device, int index) {
  ANSWER(CUresult, *device = index);
}
CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  ANSWER(
      CUresult, std::snprintf(name, size, "%s", machine.devices[device].name));
}
CUresult cuDeviceTotalMem_v2(size_t* bytes, CUdevice device) {
  ANSWER(CUresult, *bytes = machine.devices[device].total_mb * kMib);
}
CUresult cuDeviceGetPCIBusId(char* text, int size, CUdevice device) {
  ANSWER(CUresult, write_address(text, size, machine.devices[device], 4));
}
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice) {
  ANSWER(
      CUresult, if (which > setting("STAND_IN_LAST_ATTRIBUTE", which)) {
        return CUDA_ERROR_INVALID_VALUE;
      }* value = attribute_value(which));
}
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  ANSWER(CUresult, *context = static_cast<CUcontext>(&machine.devices[device]));
}
CUresult cuDevicePrimaryCtxRelease_v2(CUdevice) {
  ANSWER(CUresult, machine.current = nullptr);
}
CUresult cuCtxSetCurrent(CUcontext context) {
  ANSWER(CUresult, machine.current = context);
}
CUresult cuMemGetInfo_v2(size_t* free, size_t* total) {
  ANSWER(
      CUresult, if (!machine.tell_memory(free, total)) {
        return CUDA_ERROR_INVALID_CONTEXT;
      });
}
CUresult cuMemAlloc_v2(CUdeviceptr* block, size_t bytes) {
  ANSWER(
      CUresult, if (!machine.allocate(bytes)) {
        return CUDA_ERROR_OUT_OF_MEMORY;
      }* block = machine.held);
}
CUresult cuMemFree_v2(CUdeviceptr) {
  ANSWER(CUresult);
}

cudaError_t cudaRuntimeGetVersion(int* version) {
  ANSWER(cudaError_t, *version = 13000);
}
cudaError_t cudaDriverGetVersion(int* version) {
  ANSWER(cudaError_t, *version = driver_version());
}
cudaError_t cudaGetDeviceCount(int* count) {
  ANSWER(
      cudaError_t, if (driver_version() < 13000) {
        return cudaErrorInsufficientDriver;
      }* count = machine.count);
}
cudaError_t cudaDeviceGetPCIBusId(char* text, int size, int device) {
  ANSWER(cudaError_t, write_address(text, size, machine.devices[device], 4));
}
cudaError_t cudaSetDevice(int device) {
  ANSWER(cudaError_t, machine.current = &machine.devices[device]);
}
cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  ANSWER(cudaError_t, machine.tell_memory(free, total));
}
cudaError_t cudaDeviceReset() {
  ANSWER(cudaError_t, machine.current = nullptr);
}

// NVML numbers the devices in the opposite order from CUDA.
nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(
    unsigned index, nvmlDevice_t* device) {
  ANSWER(
      nvmlReturn_t, *device = static_cast<nvmlDevice_t>(
                        &machine.devices[machine.count - 1 - index]));
}
nvmlReturn_t nvmlInit_v2() {
  ANSWER(nvmlReturn_t);
}
nvmlReturn_t nvmlShutdown() {
  ANSWER(nvmlReturn_t);
}
nvmlReturn_t nvmlSystemGetDriverVersion(char* text, unsigned size) {
  ANSWER(nvmlReturn_t, std::snprintf(text, size, "580.65.06"));
}
nvmlReturn_t nvmlSystemGetCudaDriverVersion_v2(int* version) {
  ANSWER(nvmlReturn_t, *version = driver_version());
}
nvmlReturn_t nvmlDeviceGetCount_v2(unsigned* count) {
  ANSWER(nvmlReturn_t, *count = machine.count);
}
nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(
    const char* address, nvmlDevice_t* device) {
  ANSWER(
      nvmlReturn_t, for (Device& it : machine.devices) {
        if (strcasecmp(it.address, address) == 0) {
          *device = static_cast<nvmlDevice_t>(&it);
          return NVML_SUCCESS;
        }
      } return NVML_ERROR_NOT_FOUND);
}
nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char* name, unsigned size) {
  ANSWER(nvmlReturn_t, std::snprintf(name, size, "%s", device->name));
}
nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char* uuid, unsigned size) {
  ANSWER(nvmlReturn_t, std::snprintf(uuid, size, "GPU-%02x", device->bus));
}
nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t* pci) {
  ANSWER(
      nvmlReturn_t, write_address(pci->busId, sizeof pci->busId, *device, 8);
      pci->domain = device->domain; pci->bus = device->bus;
      pci->device = device->slot; pci->pciDeviceId = 0x20b010de;
      pci->pciSubSystemId = 0x034f10de);
}
nvmlReturn_t nvmlDeviceGetCudaComputeCapability(
    nvmlDevice_t, int* major, int* minor) {
  ANSWER(nvmlReturn_t, *major = 8; *minor = 0);
}
nvmlReturn_t nvmlDeviceGetMemoryInfo(
    nvmlDevice_t device, nvmlMemory_t* memory) {
  ANSWER(
      nvmlReturn_t, memory->total = device->total_mb * kMib;
      memory->free = device->free_mb * kMib;
      memory->used = memory->total - memory->free);
}
nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(
    nvmlDevice_t device, nvmlMemory_v2_t* memory) {
  ANSWER(
      nvmlReturn_t,
      if (memory->version != nvmlMemory_v2) {
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
      } memory->total = device->total_mb * kMib;
      memory->free = device->free_mb * kMib;
      memory->reserved = setting("STAND_IN_RESERVED_MB", 0) * kMib;
      memory->used = memory->total - memory->free - memory->reserved);
}
const char* nvmlErrorString(nvmlReturn_t status) {
  return status == NVML_ERROR_NOT_SUPPORTED ? "Not Supported" : "Unknown Error";
}
nvmlReturn_t nvmlSystemGetNVMLVersion(char* text, unsigned size) {
  ANSWER(nvmlReturn_t, std::snprintf(text, size, "13.580.65.06"));
}
nvmlReturn_t nvmlDeviceGetVbiosVersion(
    nvmlDevice_t, char* text, unsigned size) {
  ANSWER(nvmlReturn_t, std::snprintf(text, size, "92.00.19.00.10"));
}
nvmlReturn_t nvmlDeviceGetClockInfo(
    nvmlDevice_t, nvmlClockType_t clock, unsigned* mhz) {
  ANSWER(nvmlReturn_t, *mhz = 200 + clock);
}
nvmlReturn_t nvmlDeviceGetMaxClockInfo(
    nvmlDevice_t, nvmlClockType_t clock, unsigned* mhz) {
  ANSWER(nvmlReturn_t, *mhz = 1400 + clock);
}
nvmlReturn_t nvmlDeviceGetTemperature(
    nvmlDevice_t, nvmlTemperatureSensors_t, unsigned* degrees) {
  ANSWER(nvmlReturn_t, *degrees = 41);
}
nvmlReturn_t nvmlDeviceGetBAR1MemoryInfo(
    nvmlDevice_t, nvmlBAR1Memory_t* memory) {
  ANSWER(
      nvmlReturn_t, memory->bar1Total = 65536 * kMib;
      memory->bar1Used = 3 * kMib);
}
nvmlReturn_t nvmlDeviceGetUtilizationRates(
    nvmlDevice_t, nvmlUtilization_t* busy) {
  ANSWER(nvmlReturn_t, busy->gpu = 7; busy->memory = 1);
}
nvmlReturn_t nvmlDeviceGetDisplayActive(
    nvmlDevice_t, nvmlEnableState_t* state) {
  ANSWER(nvmlReturn_t, *state = NVML_FEATURE_DISABLED);
}
nvmlReturn_t nvmlDeviceGetDriverModel_v2(
    nvmlDevice_t, nvmlDriverModel_t* current, nvmlDriverModel_t* pending) {
  ANSWER(nvmlReturn_t, *current = NVML_DRIVER_WDM; *pending = NVML_DRIVER_MCDM);
}

#define GAUGE(function, reading)                         \
  nvmlReturn_t function(nvmlDevice_t, unsigned* value) { \
    ANSWER(nvmlReturn_t, *value = (reading));            \
  }
// clang-format off
GAUGE(nvmlDeviceGetNumGpuCores, 6912)
GAUGE(nvmlDeviceGetMemoryBusWidth, 5120)
GAUGE(nvmlDeviceGetCurrPcieLinkGeneration, 2)
GAUGE(nvmlDeviceGetMaxPcieLinkGeneration, 4)
GAUGE(nvmlDeviceGetCurrPcieLinkWidth, 8)
GAUGE(nvmlDeviceGetMaxPcieLinkWidth, 16)
GAUGE(nvmlDeviceGetPowerUsage, 52125)
GAUGE(nvmlDeviceGetEnforcedPowerLimit, 400000)
GAUGE(nvmlDeviceGetFanSpeed, 30)
GAUGE(nvmlDeviceGetArchitecture,
      setting("STAND_IN_ARCHITECTURE", NVML_DEVICE_ARCH_AMPERE))
GAUGE(nvmlDeviceGetPcieSpeed, 5000)
// clang-format on
