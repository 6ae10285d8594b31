// From hip/hip_runtime_api.h and rocm_smi/rocm_smi.h.
#pragma once

#include "probe/devices/interfaces/symbol.h"

namespace uncuda::probe::devices::hip {

constexpr Symbol<int(unsigned)> kInit{"hipInit"};
constexpr Symbol<int(int*)> kRuntimeVersion{"hipRuntimeGetVersion"};
constexpr Symbol<int(int*)> kCount{"hipGetDeviceCount"};
constexpr Symbol<int(char*, int, int)> kName{"hipDeviceGetName"};
constexpr Symbol<int(char*, int, int)> kAddress{"hipDeviceGetPCIBusId"};
constexpr Symbol<int(std::size_t*, int)> kTotalMemory{"hipDeviceTotalMem"};
constexpr Symbol<int(int)> kSetDevice{"hipSetDevice"};
constexpr Symbol<int(std::size_t*, std::size_t*)> kMemory{"hipMemGetInfo"};
constexpr Symbol<int(void**, std::size_t)> kAllocate{"hipMalloc"};
constexpr Symbol<int(void*)> kFree{"hipFree"};

}  // namespace uncuda::probe::devices::hip

namespace uncuda::probe::devices::rsmi {

constexpr int kNoPermission = 4;
constexpr int kVram = 0;
constexpr int kDriverComponent = 0;

constexpr Symbol<int(std::uint64_t)> kInit{"rsmi_init"};
constexpr Symbol<int()> kShutdown{"rsmi_shut_down"};
constexpr Symbol<int(int, char*, unsigned)> kVersion{"rsmi_version_str_get"};
constexpr Symbol<int(unsigned*)> kCount{"rsmi_num_monitor_devices"};
constexpr Symbol<int(unsigned, char*, std::size_t)> kName{"rsmi_dev_name_get"};
constexpr Symbol<int(unsigned, std::uint64_t*)> kAddress{"rsmi_dev_pci_id_get"};
constexpr Symbol<int(unsigned, int, std::uint64_t*)> kTotalMemory{
    "rsmi_dev_memory_total_get"};
constexpr Symbol<int(unsigned, int, std::uint64_t*)> kUsedMemory{
    "rsmi_dev_memory_usage_get"};

}  // namespace uncuda::probe::devices::rsmi
