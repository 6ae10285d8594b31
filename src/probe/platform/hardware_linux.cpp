#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <set>

#include "probe/platform/cpuinfo.h"
#include "probe/platform/system.h"

namespace uncuda::probe::platform {
namespace {

// By "CPU implementer", and then "CPU part", as util-linux's lscpu names them.
const std::map<std::string, std::string> kArmNames = {
    {"0x41", "Arm"},
    {"0x41 0xd07", "Cortex-A57"},
    {"0x41 0xd08", "Cortex-A72"},
    {"0x41 0xd0b", "Cortex-A76"},
    {"0x41 0xd0c", "Neoverse-N1"},
    {"0x41 0xd40", "Neoverse-V1"},
    {"0x41 0xd42", "Cortex-A78AE"},
    {"0x41 0xd49", "Neoverse-N2"},
    {"0x41 0xd4f", "Neoverse-V2"},
    {"0x46", "Fujitsu"},
    {"0x46 0x001", "A64FX"},
    {"0x48", "HiSilicon"},
    {"0x48 0xd01", "Kunpeng-920"},
    {"0x4e", "NVIDIA"},
    {"0x4e 0x004", "Carmel"},
    {"0x51", "Qualcomm"},
    {"0x61", "Apple"},
    {"0x70", "Phytium"},
    {"0xc0", "Ampere"}};

std::string contents(const char* file) {
  std::string text;
  std::getline(std::ifstream(file), text, '\0');
  return text;
}

// Each value under `key` in lines of "key: value".
Names fields(const std::string& text, std::string_view key) {
  Names values;
  for (const std::string& line : split(text, "\n")) {
    if (const auto colon = line.find(':');
        colon != std::string::npos && trimmed(line.substr(0, colon)) == key) {
      values.push_back(trimmed(line.substr(colon + 1)));
    }
  }
  return values;
}

std::string first_field(const std::string& text, std::string_view key) {
  const Names values = fields(text, key);
  return values.empty() ? "" : values.front();
}

std::string arm_name(const std::string& maker, const std::string& part) {
  const auto named = [](const std::string& key, const std::string& otherwise) {
    return kArmNames.contains(key) ? kArmNames.at(key) : otherwise;
  };
  return named(maker, "Arm implementer " + maker) + " " +
         named(maker + " " + part, "part " + part);
}

unsigned read_number(const Path& file) {
  unsigned number = 0;
  std::ifstream(file) >> std::hex >> number;
  return number;
}

}  // namespace

std::string processor_name(const std::string& cpuinfo) {
  const Names makers = fields(cpuinfo, "CPU implementer");
  const Names parts = fields(cpuinfo, "CPU part");
  // A chip may have cores of several kinds.
  std::set<std::string> seen;
  std::string name;
  for (std::size_t at = 0; at < std::min(makers.size(), parts.size()); ++at) {
    if (const std::string core = arm_name(makers[at], parts[at]);
        seen.insert(core).second) {
      name += (name.empty() ? "" : " + ") + core;
    }
  }
  return name.empty() ? first_field(cpuinfo, "model name") : name;
}

Names half_instructions(const std::string& cpuinfo) {
  // Linux calls them flags on x86, and features on Arm.
  const Names flags = split(
      first_field(cpuinfo, "flags") + first_field(cpuinfo, "Features"), " ");
  Names found;
  for (const char* name :
       {"f16c", "avx512_fp16", "avx512_bf16", "amx_bf16", "amx_fp16", "fphp",
        "asimdhp", "asimdfhm", "bf16", "svebf16"}) {
    if (std::ranges::count(flags, name) != 0) {
      found.emplace_back(name);
    }
  }
  return found;
}

Processor processor() {
  const std::string cpuinfo = contents("/proc/cpuinfo");
  Processor found{
      processor_name(cpuinfo), sysconf(_SC_NPROCESSORS_ONLN),
      static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) *
          sysconf(_SC_PAGESIZE),
      std::nullopt, half_instructions(cpuinfo)};
  if (const auto kib = first_field(contents("/proc/meminfo"), "MemAvailable");
      !kib.empty()) {
    found.available_bytes = std::strtoull(kib.c_str(), nullptr, 10) * 1024;
  }
  return found;
}

std::vector<PciDevice> pci_devices() {
  const std::string root = variable("UNCUDA_SYSFS_ROOT");
  const Path bus = Path(root.empty() ? "/sys" : root) / "bus/pci/devices";
  std::error_code error;
  const std::filesystem::directory_iterator listing(bus, error);
  if (error) {
    throw std::runtime_error(bus.string() + ": " + error.message());
  }
  std::vector<PciDevice> devices;
  for (const Path& folder : std::set<Path>(begin(listing), end(listing))) {
    devices.push_back(
        {folder.filename(), read_number(folder / "vendor"),
         read_number(folder / "device"), read_number(folder / "class") >> 16,
         std::filesystem::read_symlink(folder / "driver", error).filename()});
  }
  return devices;
}

std::map<std::string, std::string> denied_device_files() {
  std::map<std::string, std::string> denied;
  for (const auto& [vendor, node] :
       {std::pair{"nvidia", "/dev/nvidiactl"},
        {"amd", "/dev/kfd"},
        {"intel", "/dev/dri/renderD128"},
        {"huawei", "/dev/davinci_manager"},
        {"cambricon", "/dev/cambricon_ctl"}}) {
    if (access(node, R_OK | W_OK) != 0 && errno == EACCES) {
      denied[vendor] = node;
    }
  }
  return denied;
}

}  // namespace uncuda::probe::platform
