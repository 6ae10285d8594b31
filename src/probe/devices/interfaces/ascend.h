// From acl/acl.h, acl/acl_rt.h and dcmi_interface_api.h.
#pragma once

#include "probe/devices/interfaces/symbol.h"

namespace uncuda::probe::devices::acl {

constexpr int kNoPermission = 207006;
constexpr int kDdr = 0;
constexpr int kHbm = 1;
constexpr int kHugePagesFirst = 0;

constexpr Symbol<int(const char*)> kInit{"aclInit"};
constexpr Symbol<int()> kFinalize{"aclFinalize"};
constexpr Symbol<int(int*, int*, int*)> kVersion{"aclrtGetVersion"};
constexpr Symbol<int(unsigned*)> kCount{"aclrtGetDeviceCount"};
constexpr Symbol<const char*()> kSocName{"aclrtGetSocName"};
constexpr Symbol<int(int)> kSetDevice{"aclrtSetDevice"};
constexpr Symbol<int(int)> kResetDevice{"aclrtResetDevice"};
constexpr Symbol<int(int, std::size_t*, std::size_t*)> kMemory{
    "aclrtGetMemInfo"};
constexpr Symbol<int(void**, std::size_t, int)> kAllocate{"aclrtMalloc"};
constexpr Symbol<int(void*)> kFree{"aclrtFree"};

}  // namespace uncuda::probe::devices::acl

namespace uncuda::probe::devices::dcmi {

struct Chip {
  char type[32], name[32], version[32];
  unsigned cores;
};

struct Pci {
  unsigned ids[4];
  int domain;
  unsigned bus, device, function;
  unsigned char reserved[32];
};

struct Hbm {
  std::uint64_t total_mb;
  unsigned clock;
  std::uint64_t used_mb;
  int temperature;
  unsigned utilization;
};

struct Ddr {
  std::uint64_t total_mb, free_mb;
  unsigned char unused[96];
};

constexpr Symbol<int()> kInit{"dcmi_init"};
constexpr Symbol<int(char*, unsigned)> kDriverVersion{
    "dcmi_get_driver_version"};
constexpr Symbol<int(int*, int*, int)> kCards{"dcmi_get_card_list"};
constexpr Symbol<int(int, int*)> kChipCount{"dcmi_get_device_num_in_card"};
constexpr Symbol<int(int*, int, int)> kLogicalId{"dcmi_get_device_logic_id"};
constexpr Symbol<int(int, int, Chip*)> kChip{"dcmi_get_device_chip_info"};
constexpr Symbol<int(int, int, Pci*)> kPci{"dcmi_get_device_pcie_info_v2"};
constexpr Symbol<int(int, int, Hbm*)> kHbm{"dcmi_get_device_hbm_info"};
constexpr Symbol<int(int, int, Ddr*)> kDdr{"dcmi_get_device_memory_info_v3"};

}  // namespace uncuda::probe::devices::dcmi
