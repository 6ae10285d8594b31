// C = alpha op(A) op(B) + beta C, where op(A) is m by k and op(B) is k by n.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "probe/cublas/shape.h"

namespace uncuda::probe::cublas {

// Column-major: on the device if it has a region, else in `values`.
struct Matrix {
  std::optional<Region> region;
  std::vector<float> values;
  // The number of rows unless given.
  std::optional<std::int64_t> leading_dimension;
  int operation = abi::kPlain;
};

struct Gemm {
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  float alpha = 1;
  float beta = 0;
  Matrix a;
  Matrix b;
  // It may be left empty when beta is 0.
  Matrix c;
  // For cuBLASLt only. FP8 is E4M3 for A and B; C is always FP32.
  bool is_fp8 = false;
  std::int64_t workspace_bytes = 0;
};

struct Shapes {
  Shape a;
  Shape b;
  Shape c;
};

// Throws std::invalid_argument if the operands do not fit the dimensions.
Shapes validate(const Gemm& gemm);

}  // namespace uncuda::probe::cublas
