// The compute checks. Each takes [SITE_PACKAGES...], and reports `skipped` with
// the reason, or `max_abs_error`, or `error`.
#include <algorithm>
#include <cmath>
#include <random>

#include "probe/child/registry.h"
#include "probe/child/report.h"
#include "probe/cublas/runtime.h"

namespace uncuda::probe::cublas {
namespace {

constexpr int kPadding = 16;
constexpr std::int64_t kMib = 1 << 20;
constexpr int kFirstCapabilityWithFp8 = 89;

// Whole numbers from -8 to 8 are exact in E4M3, and their sums in FP32, so the
// order in which a kernel adds does not matter.
Matrix random_matrix(
    std::int64_t rows, std::int64_t columns, std::minstd_rand& random) {
  Matrix matrix;
  matrix.leading_dimension = rows + kPadding;
  matrix.values.resize((rows + kPadding) * columns);
  for (float& value : matrix.values) {
    value = static_cast<float>(random() % 17) - 8;
  }
  return matrix;
}

// The dimensions differ and the columns are padded, so that an operand read in
// the wrong order or with the wrong stride changes the result.
Gemm problem(bool is_fp8) {
  Gemm gemm;
  gemm.m = 128;
  gemm.n = 80;
  gemm.k = 96;
  gemm.is_fp8 = is_fp8;
  gemm.workspace_bytes = (is_fp8 ? 32 : 16) * kMib;
  std::minstd_rand random;
  if (is_fp8) {
    gemm.a = random_matrix(gemm.k, gemm.m, random);
    gemm.a.operation = abi::kTransposed;
  } else {
    gemm.a = random_matrix(gemm.m, gemm.k, random);
    gemm.alpha = 0.5;
    gemm.beta = 2;
  }
  gemm.b = random_matrix(gemm.k, gemm.n, random);
  gemm.c = random_matrix(gemm.m, gemm.n, random);
  return gemm;
}

double element(
    const Matrix& matrix, const Shape& shape, std::int64_t row,
    std::int64_t column) {
  if (matrix.operation != abi::kPlain) {
    std::swap(row, column);
  }
  return matrix.values[row + column * shape.stride];
}

// The padding, which must not change, is a part of the result.
std::vector<float> multiply_on_cpu(const Gemm& gemm) {
  const Shapes shapes = validate(gemm);
  std::vector<float> c = gemm.c.values;
  for (std::int64_t column = 0; column < gemm.n; ++column) {
    for (std::int64_t row = 0; row < gemm.m; ++row) {
      double sum = 0;
      for (std::int64_t inner = 0; inner < gemm.k; ++inner) {
        sum += element(gemm.a, shapes.a, row, inner) *
               element(gemm.b, shapes.b, inner, column);
      }
      float& value = c[row + column * shapes.c.stride];
      value = static_cast<float>(gemm.alpha * sum) + gemm.beta * value;
    }
  }
  return c;
}

double max_abs_error(const Runtime& runtime, const Gemm& gemm) {
  const std::vector<float> actual = runtime.multiply(gemm);
  const std::vector<float> expected = multiply_on_cpu(gemm);
  double largest = 0;
  for (std::size_t at = 0; at < expected.size(); ++at) {
    if (!std::isfinite(actual[at])) {
      throw std::runtime_error("the product holds NaN or infinity");
    }
    largest = std::max<double>(largest, std::fabs(actual[at] - expected[at]));
  }
  return largest;
}

template <Kind kind, bool is_fp8>
void check(child::Arguments site_packages) {
  try {
    const Runtime runtime(kind, site_packages);
    if (is_fp8 && runtime.device().capability() < kFirstCapabilityWithFp8) {
      child::result()["skipped"].set("FP8 needs compute capability 8.9");
      return;
    }
    child::result()["max_abs_error"].set(
        max_abs_error(runtime, problem(is_fp8)));
  } catch (const NoDevice& reason) {
    child::result()["skipped"].set(reason.what());
  }
}

const child::Registration kSgemm(
    "cublas_sgemm_fp32", check<Kind::kBlas, false>);
const child::Registration kLt("cublaslt_gemm_fp32", check<Kind::kLt, false>);
const child::Registration kFp8(
    "cublaslt_gemm_fp8_e4m3", check<Kind::kLt, true>);

}  // namespace
}  // namespace uncuda::probe::cublas
