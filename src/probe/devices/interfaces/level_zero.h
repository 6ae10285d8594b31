// From level_zero/ze_api.h and zes_api.h.
#pragma once

#include "probe/devices/interfaces/symbol.h"

namespace uncuda::probe::devices::ze {

constexpr unsigned kGpuOnly = 1;
constexpr int kNoPermission = 0x70010000;

struct DriverProperties {
  int type = 1;
  void* next;
  unsigned char uuid[16];
  unsigned version;
};

struct DeviceProperties {
  int type = 3;
  void* next;
  int device_type;
  unsigned vendor_id;
  unsigned char unused[88];
  char name[256];
};

struct MemoryProperties {
  int type = 7;
  void* next;
  unsigned flags, clock, bus_width;
  std::uint64_t total;
  char name[256];
};

struct PciProperties {
  int type = 0x10008;
  void* next;
  unsigned domain, bus, device, function;
  std::int64_t speed[2];
};

struct MemoryState {
  int type = 0x1e;
  const void* next;
  int health;
  std::uint64_t free, size;
};

constexpr Symbol<int(unsigned)> kInit{"zeInit"};
constexpr Symbol<int(unsigned*, Handle*)> kDrivers{"zeDriverGet"};
constexpr Symbol<int(Handle, DriverProperties*)> kDriverProperties{
    "zeDriverGetProperties"};
constexpr Symbol<int(Handle, unsigned*, Handle*)> kDevices{"zeDeviceGet"};
constexpr Symbol<int(Handle, DeviceProperties*)> kDeviceProperties{
    "zeDeviceGetProperties"};
constexpr Symbol<int(Handle, unsigned*, MemoryProperties*)> kMemoryProperties{
    "zeDeviceGetMemoryProperties"};
constexpr Symbol<int(Handle, PciProperties*)> kPciProperties{
    "zeDevicePciGetPropertiesExt"};
constexpr Symbol<int(Handle, unsigned*, Handle*)> kMemoryModules{
    "zesDeviceEnumMemoryModules"};
constexpr Symbol<int(Handle, MemoryState*)> kMemoryState{"zesMemoryGetState"};

}  // namespace uncuda::probe::devices::ze
