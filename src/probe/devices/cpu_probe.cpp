#include "probe/devices/probing.h"

namespace uncuda::probe::devices {
namespace {

void probe_cpu(Arguments) {
  result()["found"].set(true);
  report_count(1);
  const Report device = report_device(0, "cpu", "cpu");
  const platform::Processor processor = platform::processor();
  device["name"].set(processor.name.empty() ? "CPU" : processor.name);
  device["logical_cores"].set(processor.logical_cores);
  device["total_mb"].set(processor.total_bytes / kMib);
  if (processor.available_bytes) {
    device["free_mb"].set(*processor.available_bytes / kMib);
  }
  int count = 0;
  for (const std::string& name : processor.half_instructions) {
    device["half_instructions"][count++].set(name);
  }
}

const Registration kCpu("cpu", probe_cpu);

}  // namespace
}  // namespace uncuda::probe::devices
