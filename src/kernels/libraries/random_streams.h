// The generators of cuRAND's host interface, which fill arrays.
#pragma once

#include <uncuda/cuda/curand.h>

#include <cstddef>
#include <memory>

namespace uncuda::kernels::random {

struct Settings {
  bool is_quasi() const {
    return type >= CURAND_RNG_QUASI_DEFAULT;
  }
  bool has_64_bits() const {
    return type >= CURAND_RNG_QUASI_SOBOL64;
  }

  // Not one of the two that stand for a default.
  curandRngType_t type;
  curandOrdering_t ordering = CURAND_ORDERING_PSEUDO_DEFAULT;
  unsigned long long seed = 0;
  unsigned long long offset = 0;
  unsigned dimensions = 1;
};

enum Distribution { kBits, kUniform, kNormal, kLogNormal, kPoisson };

struct Request {
  Distribution distribution;
  // Whether the results are doubles, or integers of 64 bits.
  bool is_wide;
  void* out;
  std::size_t count;
  // Or Poisson's lambda.
  double mean = 0;
  double deviation = 1;
};

class Source {
 public:
  static std::shared_ptr<Source> make(const Settings& settings);

  virtual ~Source() = default;
  // It goes on from where the last request ended.
  virtual void fill(const Request& request) = 0;
};

}  // namespace uncuda::kernels::random
