// What the doctor is put together from. Each part says which probes to run, and
// what their results mean.
#pragma once

#include <uncuda/probe/probe.h>

#include "probe/runner.h"

namespace uncuda::probe {

using Findings = std::vector<Finding>;

// Known before any probe runs. Python fills it in, and C++ callers leave it
// empty:
//   python: {version, executable, site_packages: [folders]}
//   packages: {torch, torch_npu, mpi4py, ...: {version, folder}}, if installed;
//     torch also has cuda, hip and xpu, each null or what it was built with.
using Context = Json;

// `probes` holds the results of all parts' jobs, by name. Crashes, time-outs,
// output and libraries that do not load are turned into findings elsewhere.

namespace devices {
std::vector<Job> jobs(const Context& context);
// Every device once, accelerators first and the CPU last. Each has vendor,
// name, pci_address, total_mb, free_mb, usable and sources; unknown values are
// null.
Json merge(const Json& probes);
void diagnose(
    const Context& context, const Json& probes, const Json& devices,
    Findings& findings);
// Allocates on one of `merge`'s devices, if an API that can do so reaches it.
// The job is named "allocate", and its command's second word is that API. It
// reports `allocated_mb` once the device is open and after each step, and
// `error` if anything fails.
std::optional<Job> allocation_job(
    const Json& device, std::int64_t step_mb, std::int64_t steps);
}  // namespace devices

namespace cublas {
std::vector<Job> jobs(const Context& context);
// {cublas, cublaslt}, as a card's `stack` holds them.
Json summarize(const Json& probes);
void diagnose(
    const Context& context, const Json& probes, const Json& devices,
    Findings& findings);
// A card's `compute_check`.
Json compute_check(
    const Context& context, const Runner& runner, Findings& findings);
}  // namespace cublas

namespace mpi {
// Empty on Linux.
std::optional<std::string> why_unexamined();
std::vector<Job> jobs(const Context& context);
// A card's `mpi`.
Json summarize(const Json& probes);
void diagnose(const Json& summary, const Json& devices, Findings& findings);
}  // namespace mpi

// `doctor --full`: what is installed, beyond the devices.
namespace installation {
Json examine(
    const Context& context, const Json& devices, const Runner& runner,
    Findings& findings);
}  // namespace installation

}  // namespace uncuda::probe
