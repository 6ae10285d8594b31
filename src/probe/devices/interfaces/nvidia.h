// From cuda.h, cuda_runtime_api.h and nvml.h.
#pragma once

#include "probe/devices/interfaces/symbol.h"

namespace uncuda::probe::devices::cuda {

constexpr int kStubLibrary = 34;
constexpr int kDriverMismatch = 803;
constexpr int kCompatibilityUnsupported = 804;

// Attributes of a device.
constexpr int kMultiprocessorCount = 16;
constexpr int kIntegrated = 18;
constexpr int kMemoryClockKhz = 36;
constexpr int kMemoryBusBits = 37;
constexpr int kMajor = 75;
constexpr int kMinor = 76;

constexpr Symbol<int(unsigned)> kInit{"cuInit"};
constexpr Symbol<int(int*)> kVersion{"cuDriverGetVersion"};
constexpr Symbol<int(int*)> kCount{"cuDeviceGetCount"};
constexpr Symbol<int(int*, int)> kDevice{"cuDeviceGet"};
constexpr Symbol<int(char*, int, int)> kName{"cuDeviceGetName"};
constexpr Symbol<int(std::size_t*, int)> kTotalMemory{"cuDeviceTotalMem_v2"};
constexpr Symbol<int(char*, int, int)> kAddress{"cuDeviceGetPCIBusId"};
constexpr Symbol<int(int*, int, int)> kAttribute{"cuDeviceGetAttribute"};
constexpr Symbol<int(Handle*, int)> kRetainContext{"cuDevicePrimaryCtxRetain"};
constexpr Symbol<int(int)> kReleaseContext{"cuDevicePrimaryCtxRelease_v2"};
constexpr Symbol<int(Handle)> kSetContext{"cuCtxSetCurrent"};
constexpr Symbol<int(std::size_t*, std::size_t*)> kMemory{"cuMemGetInfo_v2"};
constexpr Symbol<int(std::uint64_t*, std::size_t)> kAllocate{"cuMemAlloc_v2"};
constexpr Symbol<int(std::uint64_t)> kFree{"cuMemFree_v2"};

}  // namespace uncuda::probe::devices::cuda

namespace uncuda::probe::devices::cudart {

constexpr Symbol<int(int*)> kRuntimeVersion{"cudaRuntimeGetVersion"};
constexpr Symbol<int(int*)> kDriverVersion{"cudaDriverGetVersion"};
constexpr Symbol<int(int*)> kCount{"cudaGetDeviceCount"};
constexpr Symbol<int(char*, int, int)> kAddress{"cudaDeviceGetPCIBusId"};
constexpr Symbol<int(int)> kSetDevice{"cudaSetDevice"};
constexpr Symbol<int(std::size_t*, std::size_t*)> kMemory{"cudaMemGetInfo"};
constexpr Symbol<int()> kReset{"cudaDeviceReset"};

}  // namespace uncuda::probe::devices::cudart

namespace uncuda::probe::devices::nvml {

constexpr int kNoPermission = 4;
constexpr int kVersionMismatch = 18;

struct Memory {
  std::uint64_t total, free, used;
};

// Unlike `Memory`, it does not count the driver's reservation as used.
struct MemoryV2 {
  unsigned version;
  std::uint64_t total, reserved, free, used;
};
constexpr unsigned kMemoryV2Version = sizeof(MemoryV2) | (2U << 24);

struct Pci {
  char legacy_address[16];
  unsigned domain, bus, device, device_id, subsystem_id;
  char address[32];
};

constexpr Symbol<int()> kInit{"nvmlInit_v2"};
constexpr Symbol<int()> kShutdown{"nvmlShutdown"};
constexpr Symbol<int(char*, unsigned)> kDriverVersion{
    "nvmlSystemGetDriverVersion"};
constexpr Symbol<int(int*)> kCudaVersion{"nvmlSystemGetCudaDriverVersion_v2"};
constexpr Symbol<int(unsigned*)> kCount{"nvmlDeviceGetCount_v2"};
constexpr Symbol<int(unsigned, Handle*)> kByIndex{
    "nvmlDeviceGetHandleByIndex_v2"};
constexpr Symbol<int(const char*, Handle*)> kByAddress{
    "nvmlDeviceGetHandleByPciBusId_v2"};
constexpr Symbol<int(Handle, char*, unsigned)> kName{"nvmlDeviceGetName"};
constexpr Symbol<int(Handle, char*, unsigned)> kUuid{"nvmlDeviceGetUUID"};
constexpr Symbol<int(Handle, Pci*)> kPci{"nvmlDeviceGetPciInfo_v3"};
constexpr Symbol<int(Handle, int*, int*)> kCapability{
    "nvmlDeviceGetCudaComputeCapability"};
constexpr Symbol<int(Handle, Memory*)> kMemory{"nvmlDeviceGetMemoryInfo"};
constexpr Symbol<int(Handle, MemoryV2*)> kMemoryV2{
    "nvmlDeviceGetMemoryInfo_v2"};

}  // namespace uncuda::probe::devices::nvml
