// From cuda.h, cuda_runtime_api.h and nvml.h.
#pragma once

#include "probe/devices/interfaces/symbol.h"

namespace uncuda::probe::devices {

// One of NVIDIA's constants, and what a card calls it.
struct Named {
  int value;
  const char* name;
};

}  // namespace uncuda::probe::devices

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

// A card's `cuda_attributes`. Each name is that of its CU_DEVICE_ATTRIBUTE_
// constant, with a unit added to three of them.
constexpr Named kCardAttributes[] = {
    {75, "compute_capability_major"},
    {76, "compute_capability_minor"},
    {16, "multiprocessor_count"},
    {10, "warp_size"},
    {1, "max_threads_per_block"},
    {39, "max_threads_per_multiprocessor"},
    {106, "max_blocks_per_multiprocessor"},
    {12, "max_registers_per_block"},
    {82, "max_registers_per_multiprocessor"},
    {8, "max_shared_memory_per_block"},
    {97, "max_shared_memory_per_block_optin"},
    {81, "max_shared_memory_per_multiprocessor"},
    {111, "reserved_shared_memory_per_block"},
    {9, "total_constant_memory"},
    {38, "l2_cache_size"},
    {108, "max_persisting_l2_cache_size"},
    {13, "clock_rate_khz"},
    {36, "memory_clock_rate_khz"},
    {37, "global_memory_bus_width_bits"},
    {40, "async_engine_count"},
    {41, "unified_addressing"},
    {19, "can_map_host_memory"},
    {89, "concurrent_managed_access"},
    {88, "pageable_memory_access"},
    {86, "host_native_atomic_supported"},
    {115, "memory_pools_supported"},
    {95, "cooperative_launch"},
    {120, "cluster_launch"},
    {90, "compute_preemption_supported"},
    {87, "single_to_double_precision_perf_ratio"},
    {32, "ecc_enabled"},
    {35, "tcc_driver"},
    {50, "pci_domain_id"},
    {33, "pci_bus_id"},
    {34, "pci_device_id"},
};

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
constexpr int kGpuSensor = 0;

constexpr Named kClocks[] = {{0, "graphics"}, {1, "sm"}, {2, "memory"}};
constexpr Named kDriverModels[] = {{0, "WDDM"}, {1, "TCC"}, {2, "MCDM"}};
constexpr Named kArchitectures[] = {
    {2, "Kepler"}, {3, "Maxwell"}, {4, "Pascal"},
    {5, "Volta"},  {6, "Turing"},  {7, "Ampere"},
    {8, "Ada"},    {9, "Hopper"},  {10, "Blackwell"}};

struct Memory {
  std::uint64_t total, free, used;
};

// Unlike `Memory`, it does not count the driver's reservation as used.
struct MemoryV2 {
  unsigned version;
  std::uint64_t total, reserved, free, used;
};
constexpr unsigned kMemoryV2Version = sizeof(MemoryV2) | (2U << 24);

struct Utilization {
  unsigned gpu, memory;
};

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
constexpr Symbol<const char*(int)> kErrorText{"nvmlErrorString"};
constexpr Symbol<int(char*, unsigned)> kOwnVersion{"nvmlSystemGetNVMLVersion"};
constexpr Symbol<int(Handle, int, unsigned*)> kClock{"nvmlDeviceGetClockInfo"};
constexpr Symbol<int(Handle, int, unsigned*)> kMaxClock{
    "nvmlDeviceGetMaxClockInfo"};
constexpr Symbol<int(Handle, int, unsigned*)> kTemperature{
    "nvmlDeviceGetTemperature"};
constexpr Symbol<int(Handle, char*, unsigned)> kVbios{
    "nvmlDeviceGetVbiosVersion"};
constexpr Symbol<int(Handle, Memory*)> kBar1{"nvmlDeviceGetBAR1MemoryInfo"};
constexpr Symbol<int(Handle, Utilization*)> kUtilization{
    "nvmlDeviceGetUtilizationRates"};
constexpr Symbol<int(Handle, int*)> kDisplayActive{
    "nvmlDeviceGetDisplayActive"};
constexpr Symbol<int(Handle, int*, int*)> kDriverModel{
    "nvmlDeviceGetDriverModel_v2"};

using Gauge = Symbol<int(Handle, unsigned*)>;
constexpr Gauge kCores{"nvmlDeviceGetNumGpuCores"};
constexpr Gauge kBusBits{"nvmlDeviceGetMemoryBusWidth"};
constexpr Gauge kLinkGeneration{"nvmlDeviceGetCurrPcieLinkGeneration"};
constexpr Gauge kMaxLinkGeneration{"nvmlDeviceGetMaxPcieLinkGeneration"};
constexpr Gauge kLinkWidth{"nvmlDeviceGetCurrPcieLinkWidth"};
constexpr Gauge kMaxLinkWidth{"nvmlDeviceGetMaxPcieLinkWidth"};
constexpr Gauge kLinkSpeed{"nvmlDeviceGetPcieSpeed"};
constexpr Gauge kMilliwatts{"nvmlDeviceGetPowerUsage"};
constexpr Gauge kMaxMilliwatts{"nvmlDeviceGetEnforcedPowerLimit"};
constexpr Gauge kFanSpeed{"nvmlDeviceGetFanSpeed"};
constexpr Gauge kArchitecture{"nvmlDeviceGetArchitecture"};

}  // namespace uncuda::probe::devices::nvml
