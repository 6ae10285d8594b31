// Prints this machine's devices and what is wrong with it.
#include <uncuda/probe/probe.h>

#include <iostream>

int main() {
  namespace probe = uncuda::probe;
  const probe::Survey survey = probe::survey({.with_mpi = false});
  for (const probe::Device& device : survey.devices) {
    std::cout << device.name << ": " << device.total_mib.value_or(0) << " MiB"
              << (device.usable ? "\n" : ", not usable\n");
  }
  bool has_error = false;
  for (const probe::Finding& finding : survey.findings) {
    std::cout << finding.message << ' ' << finding.fix << '\n';
    has_error = has_error || finding.level == probe::Level::kError;
  }
  return has_error ? 1 : 0;
}
