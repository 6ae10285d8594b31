#include <unistd.h>

#include <cstdlib>
#include <fstream>

#include "probe/devices/probing.h"

namespace uncuda::probe::devices {
namespace {

// The first value under `key` in a file of "key: value" lines.
std::string field(const char* file, std::string_view key) {
  std::ifstream stream(file);
  for (std::string line; std::getline(stream, line);) {
    const auto colon = line.find(':');
    if (line.starts_with(key) && colon != std::string::npos &&
        line.find_first_not_of(" \t", key.size()) == colon) {
      const auto start = line.find_first_not_of(" \t", colon + 1);
      return start == std::string::npos ? "" : line.substr(start);
    }
  }
  return "";
}

void describe_half_instructions(const Report& device) {
  // Linux calls them flags on x86, and features on Arm.
  const std::string flags = " " + field("/proc/cpuinfo", "flags") +
                            field("/proc/cpuinfo", "Features") + " ";
  int count = 0;
  for (const std::string name :
       {"f16c", "avx512_fp16", "avx512_bf16", "amx_bf16", "amx_fp16", "fphp",
        "asimdhp", "asimdfhm", "bf16", "svebf16"}) {
    if (flags.find(" " + name + " ") != std::string::npos) {
      device["half_instructions"][count++].set(name);
    }
  }
}

void probe_cpu(Arguments) {
  result()["found"].set(true);
  report_count(1);
  const Report device = report_device(0, "cpu", "cpu");
  const std::string name = field("/proc/cpuinfo", "model name");
  device["name"].set(name.empty() ? "CPU" : name);
  device["logical_cores"].set(sysconf(_SC_NPROCESSORS_ONLN));
  device["total_mb"].set(
      sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / kMib);
  if (const std::string kib = field("/proc/meminfo", "MemAvailable");
      !kib.empty()) {
    device["free_mb"].set(std::strtoull(kib.c_str(), nullptr, 10) / 1024);
  }
  describe_half_instructions(device);
}

const Registration kCpu("cpu", probe_cpu);

}  // namespace
}  // namespace uncuda::probe::devices
