#include "probe/devices/interfaces/cambricon.h"
#include "probe/devices/probing.h"

namespace uncuda::probe::devices {
namespace {

void describe(const Api& api, int handle, const Report& device) {
  device["name"].set(api.text(cndev::kName, handle));
  if (cndev::Pci pci{}; api.ask(cndev::kPci, &pci, handle)) {
    report_address(device, pci.domain, pci.bus, pci.device, pci.function);
  } else if (cndev::FormerPci old{}; api.ask(cndev::kFormerPci, &old, handle)) {
    report_address(device, old.domain, old.bus, old.device, old.function);
  }
  if (cndev::Memory memory{}; api.ask(cndev::kMemory, &memory, handle)) {
    device["total_mb"].set(memory.total_mb);
    device["free_mb"].set(memory.total_mb - memory.used_mb);
  }
  if (cndev::Versions versions{};
      api.ask(cndev::kVersions, &versions, handle)) {
    device["driver_version"].set(
        dotted({versions.driver[0], versions.driver[1], versions.driver[2]}));
  }
}

void probe_cndev(Arguments) {
  const auto api = Api::open(candidates(
      {"libcndev.so"}, "NEUWARE_HOME", "lib64", {"/usr/local/neuware/lib64/"}));
  if (!api) {
    return;
  }
  api->require(cndev::kInit, 0);
  const Finally release([&api = *api] { api.ask(cndev::kRelease); });
  cndev::Count count{};
  api->require(cndev::kCount, &count);
  report_count(count.number);
  for (int index = 0; std::cmp_less(index, count.number); ++index) {
    // Older releases have no handles, and take the index.
    int handle = index;
    api->ask(cndev::kDevice, index, &handle);
    describe(*api, handle, report_device(index, "cambricon", "mlu"));
  }
}

const Registration kCndev("cndev", probe_cndev);

}  // namespace
}  // namespace uncuda::probe::devices
