// One report from the doctor's reports on all ranks of a job.
#pragma once

#include "probe/json.h"

namespace uncuda::probe::mpi {

// Each of `reports` has `fingerprint` and `findings`. The result has:
//   differences: [{field, groups: [{value, ranks}]}]
//   findings: every finding once, with its `ranks`
//   ranks: the reports
Json compare_ranks(const Json& reports);

}  // namespace uncuda::probe::mpi
