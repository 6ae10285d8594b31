#include "probe/platform/win32.h"
// This needs windows.h first.
#include <setupapi.h>
#ifdef _MSC_VER
#include <intrin.h>
#elif defined(__x86_64__)
#include <cpuid.h>
#endif

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>

#include "probe/platform/system.h"

namespace uncuda::probe::platform {
namespace {

Names half_instructions() {
  Names found;
#if defined(_M_X64) || defined(__x86_64__)
  enum { kEax, kEbx, kEcx, kEdx };
  const struct {
    const char* name;
    int leaf, subleaf, word, bit;
  } features[] = {
      {"f16c", 1, 0, kEcx, 29},
      {"avx512_fp16", 7, 0, kEdx, 23},
      {"avx512_bf16", 7, 1, kEax, 5},
      {"amx_bf16", 7, 0, kEdx, 22},
      {"amx_fp16", 7, 1, kEax, 21}};
  std::array<int, 4> words{};
  __cpuidex(words.data(), 0, 0);
  const int last_leaf = words[kEax];
  for (const auto& feature : features) {
    __cpuidex(words.data(), feature.leaf, feature.subleaf);
    if (feature.leaf <= last_leaf &&
        ((words[feature.word] >> feature.bit) & 1) != 0) {
      found.emplace_back(feature.name);
    }
  }
#endif
  return found;
}

// One device of a list that SetupAPI has made.
struct Listed {
  template <typename Value>
  std::optional<Value> property(DWORD key) {
    Value value{};
    return SetupDiGetDeviceRegistryPropertyW(
               list, &data, key, nullptr, reinterpret_cast<BYTE*>(&value),
               sizeof value, nullptr) != 0
               ? std::optional(value)
               : std::nullopt;
  }

  // The strings of a list stay apart by NULs.
  std::string text(DWORD key) {
    const auto value = property<std::array<wchar_t, 2048>>(key);
    return value ? narrowed({value->data(), value->size()}) : "";
  }

  HDEVINFO list;
  SP_DEVINFO_DATA data{};
};

// From identifiers such as "PCI\VEN_10DE&DEV_2684&CC_030000".
unsigned number_after(
    const std::string& identifiers, const char* key, std::size_t digits) {
  const auto start = identifiers.find(key);
  if (start == std::string::npos) {
    return 0;
  }
  return std::strtoul(
      identifiers.substr(start + std::strlen(key), digits).c_str(), nullptr,
      16);
}

PciDevice describe(Listed& listed) {
  const std::string identifiers =
      lowered(listed.text(SPDRP_HARDWAREID) + listed.text(SPDRP_COMPATIBLEIDS));
  const std::string service = listed.text(SPDRP_SERVICE);
  PciDevice device{
      "", number_after(identifiers, "ven_", 4),
      number_after(identifiers, "&dev_", 4),
      number_after(identifiers, "cc_", 2),
      service.substr(0, service.find('\0'))};
  // Windows's own driver for any screen, which cannot compute.
  if (lowered(device.driver) == "basicdisplay") {
    device.driver.clear();
  }
  const auto bus = listed.property<DWORD>(SPDRP_BUSNUMBER);
  const auto place = listed.property<DWORD>(SPDRP_ADDRESS);
  if (bus && place) {
    std::array<char, 40> address{};
    std::snprintf(
        address.data(), address.size(), "%04lx:%02lx:%02lx.%lx", *bus >> 8,
        *bus & 0xff, *place >> 16, *place & 0xffff);
    device.address = address.data();
  }
  return device;
}

}  // namespace

Processor processor() {
  std::array<wchar_t, 256> name{};
  DWORD size = sizeof name;
  RegGetValueW(
      HKEY_LOCAL_MACHINE, L"HARDWARE\\DESCRIPTION\\System\\CentralProcessor\\0",
      L"ProcessorNameString", RRF_RT_REG_SZ, nullptr, name.data(), &size);
  MEMORYSTATUSEX memory{};
  memory.dwLength = sizeof memory;
  GlobalMemoryStatusEx(&memory);
  return {
      trimmed(narrowed(name.data())),
      GetActiveProcessorCount(ALL_PROCESSOR_GROUPS), memory.ullTotalPhys,
      memory.ullAvailPhys, half_instructions()};
}

std::vector<PciDevice> pci_devices() {
  Listed listed{SetupDiGetClassDevsW(
      nullptr, L"PCI", nullptr, DIGCF_ALLCLASSES | DIGCF_PRESENT)};
  if (listed.list == INVALID_HANDLE_VALUE) {
    throw std::runtime_error(describe_error(GetLastError()));
  }
  listed.data.cbSize = sizeof listed.data;
  std::vector<PciDevice> devices;
  for (DWORD at = 0; SetupDiEnumDeviceInfo(listed.list, at, &listed.data) != 0;
       ++at) {
    devices.push_back(describe(listed));
  }
  SetupDiDestroyDeviceInfoList(listed.list);
  std::ranges::sort(devices, {}, &PciDevice::address);
  return devices;
}

// Every user may use a GPU.
std::map<std::string, std::string> denied_device_files() {
  return {};
}

}  // namespace uncuda::probe::platform
