#include "probe/cublas/gemm.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <stdexcept>
#include <string>

namespace uncuda::probe::cublas {
namespace {

using std::to_string;

void require(bool condition, const std::string& message) {
  if (!condition) {
    throw std::invalid_argument(message);
  }
}

int within(const std::string& name, std::int64_t value, int least) {
  require(
      least <= value && value <= INT_MAX,
      name + " must be from " + to_string(least) + " to " + to_string(INT_MAX) +
          ", not " + to_string(value));
  return static_cast<int>(value);
}

Shape shape_of(
    const std::string& name, const Matrix& matrix, int rows, int columns,
    bool may_be_empty = false) {
  require(
      abi::kPlain <= matrix.operation &&
          matrix.operation <= abi::kConjugateTransposed,
      "trans" + name + " must be 0, 1 or 2");
  if (matrix.operation != abi::kPlain) {
    std::swap(rows, columns);
  }
  const Shape shape{
      rows, columns,
      within("ld" + name, matrix.leading_dimension.value_or(rows), rows)};
  if (matrix.address) {
    require(*matrix.address != 0, name + "_ptr is null");
    return shape;
  }
  // The last column's padding is optional.
  const std::size_t padded = shape.extent() + (shape.stride - rows);
  const std::size_t size = matrix.values.size();
  require(
      (shape.extent() <= size && size <= padded) || (may_be_empty && size == 0),
      name + " has " + to_string(size) + " values, but " + to_string(rows) +
          " by " + to_string(columns) + " with ld" + name + "=" +
          to_string(shape.stride) + " takes " + to_string(padded));
  return shape;
}

std::uint8_t encode_e4m3(float value) {
  if (std::isnan(value)) {
    return 0x7f;
  }
  const float magnitude = std::min(std::fabs(value), 448.0F);
  const int exponent = std::max(std::ilogb(magnitude), -6);
  // Steps of an eighth. The leading one, or a carry, adds to the exponent.
  const auto steps =
      static_cast<int>(std::nearbyint(std::ldexp(magnitude, 3 - exponent)));
  return (std::signbit(value) ? 0x80 : 0) | ((exponent + 6) * 8 + steps);
}

}  // namespace

Shapes validate(const Gemm& gemm) {
  const int m = within("m", gemm.m, 1);
  const int n = within("n", gemm.n, 1);
  const int k = within("k", gemm.k, 1);
  require(gemm.workspace_bytes >= 0, "the workspace's size is negative");
  const Shapes shapes{
      shape_of("a", gemm.a, m, k), shape_of("b", gemm.b, k, n),
      shape_of("c", gemm.c, m, n, gemm.beta == 0)};
  if (gemm.is_fp8) {
    require(
        gemm.a.operation == abi::kTransposed && gemm.b.operation == abi::kPlain,
        "FP8 needs transa=1 and transb=0");
    require(
        (m | k | shapes.a.stride | shapes.b.stride) % 16 == 0,
        "FP8 needs m, k, lda and ldb to be multiples of 16");
  }
  return shapes;
}

std::vector<std::uint8_t> to_e4m3(std::span<const float> values) {
  std::vector<std::uint8_t> codes(values.size());
  std::ranges::transform(values, codes.begin(), encode_e4m3);
  return codes;
}

}  // namespace uncuda::probe::cublas
