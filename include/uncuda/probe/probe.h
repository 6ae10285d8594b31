// What accelerators and vendor libraries a machine has, and what is wrong.
//
// Link `uncuda::probe`. Vendor libraries are opened only in child processes, so
// one that crashes, hangs or prints becomes a finding.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#ifdef UNCUDA_PROBE_EXPORTS
#define UNCUDA_PROBE_API __declspec(dllexport)
#else
#define UNCUDA_PROBE_API
#endif

namespace uncuda::probe {

struct Device {
  // "nvidia", "amd", "intel", "huawei", "cambricon" and so on; "cpu" for one.
  std::string vendor;
  std::string name;
  // As in "0000:3b:00.0". Empty if unknown.
  std::string pci_address;
  std::optional<std::int64_t> total_mib;
  std::optional<std::int64_t> free_mib;
  // Whether a library can compute on it.
  bool usable = false;
};

enum class Level { kNote, kWarning, kError };

struct Finding {
  Level level = Level::kNote;
  // A stable name for the kind of finding, such as "driver-missing".
  std::string code;
  std::string message;
  // May be empty.
  std::string fix = {};
};

struct Options {
  // For each probe. They run side by side.
  double time_limit_s = 20;
  bool with_mpi = true;
};

struct Survey {
  std::vector<Device> devices;
  std::vector<Finding> findings;
  // Everything, as `uncuda doctor --json` prints it.
  std::string json;
};

UNCUDA_PROBE_API Survey survey(const Options& options = {});

}  // namespace uncuda::probe
