// Runs every part's probes, and puts the results together.
#pragma once

#include "probe/allocation.h"
#include "probe/parts.h"

namespace uncuda::probe {

struct Examination {
  bool with_mpi = true;
  bool full = false;
  bool with_compute_check = false;
  std::optional<AllocationLimits> allocation;
  std::optional<std::int64_t> estimate_mb;
};

Json collect_fingerprint(
    const Context& context, bool with_mpi, const Runner& runner);

// The keys are listed in docs/reference/doctor.md.
Json run_doctor(
    const Context& context, const Examination& asked, const Runner& runner);

}  // namespace uncuda::probe
