// How the libraries run their work: as a kernel does. So it spreads over the
// same threads, a graph can record it, a bad pointer is a fault, and it is left
// out when nothing is computed.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace uncuda::kernels {

struct Job {
  // It must last as long as the process.
  const char* name;
  // The device memory that it uses.
  std::vector<const void*> pointers;
  std::int64_t pieces;
  // Called for each piece, in any order and on any thread.
  std::function<void(std::int64_t piece)> run;
};

// False if it could not be started.
bool submit_job(const void* stream, Job job);

}  // namespace uncuda::kernels
