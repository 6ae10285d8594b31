// Whether an MPI library takes buffers in a GPU's memory.
#pragma once

#include <array>

#include "probe/json.h"
#include "probe/mpi/identity.h"

namespace uncuda::probe::mpi {

struct Api {
  const char* key;
  const char* display_name;
  // Of the devices that it drives.
  const char* vendor;
};

inline constexpr std::array<Api, 3> kApis{{
    {"cuda", "CUDA", "nvidia"},
    {"rocm", "ROCm", "amd"},
    {"level_zero", "Level Zero", "intel"},
}};

// {answer, evidence, built_with, setting}, from the result of a probe.
Json judge(const std::string& api, const Identity& identity, const Json& probe);

// Whether there is a usable GPU that the summary's library is aware of.
bool serves_a_gpu(const Json& summary, const Json& devices);

}  // namespace uncuda::probe::mpi
