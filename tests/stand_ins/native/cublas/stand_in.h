// What the stand-ins for libcuda, cuBLAS and cuBLASLt share. libcuda holds it.
//
//   STAND_IN_FAIL=NAME or N  that function, or the process's Nth call, fails
//   STAND_IN_CRASH=NAME      that function crashes
//   STAND_IN_PRODUCT=FAULT   products are wrong: transposed, unpadded or nan
//   STAND_IN_ALGORITHMS=HOW  the heuristic lists none, or only failed ones
//   STAND_IN_CAPABILITY=NN   90 unless set; 0 for no device
//   STAND_IN_LOG=FILE        gets "PID +KIND" and "PID -KIND" for each resource
#pragma once

#include <cstddef>
#include <cstdint>

extern "C" {
bool stand_in_fails(const char* function);
int stand_in_capability();
// Zeroed memory, counted until released. Releasing anything else aborts.
void* stand_in_acquire(const char* kind, std::size_t bytes);
void stand_in_release(const char* kind, void* resource);
bool stand_in_holds(const char* kind, const void* resource, std::size_t bytes);

struct StandInMatrix {
  const void* data;
  std::int64_t stride;
  bool is_transposed;
  // A cudaDataType.
  int type;
};

// D = epilogue(alpha A B + beta C).
struct StandInProduct {
  int m, n, k;
  double alpha, beta;
  StandInMatrix a, b, c, d;
  double (*epilogue)(double);
  void* stream;
};

double stand_in_read(const void* data, std::int64_t index, int type);
// False if a matrix does not lie within device memory.
bool stand_in_multiply(StandInProduct product);
}

#define MAY_FAIL(status)          \
  if (stand_in_fails(__func__)) { \
    return status;                \
  }
