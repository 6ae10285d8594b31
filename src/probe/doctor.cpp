#include "probe/doctor.h"
namespace uncuda::probe {
Json collect_fingerprint(
    const Context& context, bool with_mpi, const Runner& runner) {
  auto jobs = devices::jobs(context);
  for (auto& j : cublas::jobs(context))
    jobs.push_back(j);
  if (with_mpi)
    for (auto& j : mpi::jobs(context))
      jobs.push_back(j);
  return runner.run(jobs);
}
}  // namespace uncuda::probe
