#include "probe/cublas/gemm.h"

#include <string>
#include <utility>

#include "probe/cublas/calls.h"

namespace uncuda::probe::cublas {
namespace {

using std::to_string;

Shape shape_of(
    const std::string& name, const Matrix& matrix, int rows, int columns,
    int type, bool may_be_empty = false) {
  if (transposes("trans" + name, matrix.operation)) {
    std::swap(rows, columns);
  }
  const Shape shape{
      rows, columns,
      within("ld" + name, matrix.leading_dimension.value_or(rows), rows), type};
  if (matrix.region) {
    require_room(name + "_ptr", *matrix.region, shape);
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

}  // namespace

Shapes validate(const Gemm& gemm) {
  const int m = within("m", gemm.m, 1);
  const int n = within("n", gemm.n, 1);
  const int k = within("k", gemm.k, 1);
  require(gemm.workspace_bytes >= 0, "the workspace's size is negative");
  const int type = gemm.is_fp8 ? abi::kFloat8E4M3 : abi::kFloat32;
  const Shapes shapes{
      shape_of("a", gemm.a, m, k, type), shape_of("b", gemm.b, k, n, type),
      shape_of("c", gemm.c, m, n, abi::kFloat32, gemm.beta == 0)};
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

}  // namespace uncuda::probe::cublas
