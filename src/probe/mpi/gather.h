// Collects a text from every rank of the MPI job that this process is in.
#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

namespace uncuda::probe::mpi {

// Rank 0 gets the texts in the order of the ranks, and the others get none.
// It starts and ends MPI in this process, so it works once. Outside a job it
// loads no MPI. `check_interruption` is called while waiting, and may throw.
// After any exception the process should end: a thread may be stuck in MPI.
std::vector<std::string> gather(
    const std::string& text, std::chrono::duration<double> time_limit,
    const std::function<void()>& check_interruption);

}  // namespace uncuda::probe::mpi
