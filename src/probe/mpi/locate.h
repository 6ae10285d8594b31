// Where the MPI library of a launcher, or of mpi4py, is.
#pragma once

#include <optional>
#include <string>

#include "probe/platform/system.h"

namespace uncuda::probe::mpi {

using platform::variable;

// Whether an MPI launcher started this process or an ancestor.
bool is_in_job();
// The number of ranks, if the launcher says.
std::optional<int> announced_size();
// The variables that would make a child's MPI_Init join that job.
Names job_variables();

struct Launcher {
  std::string program;
  // The likeliest first.
  Names libraries;
};

// The one that started this job, or else the first on PATH.
std::optional<Launcher> find_launcher();

// The module in mpi4py's folder that is linked to the MPI library. There is
// none in a wheel that chooses its library when imported.
std::optional<std::string> linked_mpi4py_module(const std::string& folder);
// What such a wheel tries, in its order.
Names mpi4py_wheel_libraries(const Names& python_path);

}  // namespace uncuda::probe::mpi
