// The one computation behind nearly all of cuBLAS and cuBLASLt.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "kernels/libraries/host_blas.h"
#include "kernels/libraries/job.h"
#include "kernels/libraries/matrix.h"

namespace uncuda::kernels::blas {

// d = alpha a b + beta c, where alpha and beta apply element by element.
// Without b it is a sum. A term whose factor is a uniform zero is not read.
struct Product {
  bool is_valid() const;
  // In tiles of d, each of which is converted, given to the BLAS and finished.
  Job job(const char* name) const;

  Matrix alpha;
  Matrix a;
  std::optional<Matrix> b;
  Matrix beta;
  Matrix c;
  Matrix d;
  Index batches = 1;
  // What it is computed in, if not the type of d.
  std::optional<cudaDataType> type{};
  // Further factors of a, b and c, in device memory. Each may be null.
  std::array<const float*, 3> scales{};
  // Given each column of a tile before it is stored, if computed in floats.
  std::function<void(Index batch, Region column, float* values)> finish{};
  // What else that uses.
  std::vector<const void*> pointers{};
};

// The region as it lies if a BLAS can take it so, and else converted in
// `space`.
template <typename T>
Panel<T> panel_of(const Matrix& matrix, Region region, std::vector<T>& space) {
  const bool is_across = matrix.row_step != 1 && matrix.column_step == 1;
  const Matrix stored = is_across ? matrix.transposed() : matrix;
  if (is_across) {
    region = {region.column, region.row, region.columns, region.rows};
  }
  const Index least_step = std::max<Index>(region.rows, 1);
  const Index step = region.columns == 1 ? least_step : stored.column_step;
  if (stored.type == kTypeOf<T> && stored.structure.shape == kGeneral &&
      stored.row_step == 1 && step >= least_step && step <= INT32_MAX &&
      (is_across || !stored.is_conjugated)) {
    return {
        reinterpret_cast<T*>(stored.address(region.row, region.column)), step,
        stored.is_conjugated ? 'C'
        : is_across          ? 'T'
                             : 'N'};
  }
  space.resize(std::max<Index>(space.size(), region.rows * region.columns));
  stored.read(region, space.data());
  return {space.data(), least_step, is_across ? 'T' : 'N'};
}

}  // namespace uncuda::kernels::blas
