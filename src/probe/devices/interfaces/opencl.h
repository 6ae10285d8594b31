// From CL/cl.h and cl_ext.h.
#pragma once

#include "probe/devices/interfaces/symbol.h"

namespace uncuda::probe::devices::cl {

constexpr std::uint64_t kAllDevices = 0xFFFFFFFF;
constexpr std::uint64_t kCpu = 2;
constexpr std::uint64_t kGpu = 4;

// Keys of `kInfo`.
constexpr unsigned kType = 0x1000;
constexpr unsigned kVendorId = 0x1001;
constexpr unsigned kTotalMemory = 0x101F;
constexpr unsigned kName = 0x102B;
constexpr unsigned kDriverVersion = 0x102D;
constexpr unsigned kPci = 0x410F;

struct Pci {
  unsigned domain, bus, device, function;
};

constexpr Symbol<int(unsigned, Handle*, unsigned*)> kPlatforms{
    "clGetPlatformIDs"};
constexpr Symbol<int(Handle, std::uint64_t, unsigned, Handle*, unsigned*)>
    kDevices{"clGetDeviceIDs"};
constexpr Symbol<int(Handle, unsigned, std::size_t, void*, std::size_t*)> kInfo{
    "clGetDeviceInfo"};

}  // namespace uncuda::probe::devices::cl
