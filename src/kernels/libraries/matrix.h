// A view of a batch of matrices, whose elements have any of cuBLAS's types.
#pragma once

#include <uncuda/cuda/parts/cublas/types.h>

#include <array>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <type_traits>
#include <vector>

namespace uncuda::kernels::blas {

using Index = std::int64_t;

// 0 for a type that no routine takes.
Index size_of(cudaDataType type);
bool is_complex(cudaDataType type);
cudaDataType real_type(cudaDataType type);

// The four types in which a BLAS computes.
template <typename T>
constexpr cudaDataType kTypeOf = std::is_same_v<T, float>    ? CUDA_R_32F
                                 : std::is_same_v<T, double> ? CUDA_R_64F
                                 : sizeof(T) == 8            ? CUDA_C_32F
                                                             : CUDA_C_64F;

// Calls `function` with a zero of the type in which `type` is computed. A
// double holds sums of products of 8-bit integers exactly.
template <typename Function>
auto computing_in(cudaDataType type, const Function& function) {
  switch (type) {
    case CUDA_C_32F:
      return function(std::complex<float>{});
    case CUDA_C_64F:
      return function(std::complex<double>{});
    case CUDA_R_64F:
    case CUDA_R_32I:
      return function(0.0);
    default:
      return function(0.0F);
  }
}

template <typename T>
T conjugate_of(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return value;
  } else {
    return std::conj(value);
  }
}

enum Shape { kGeneral, kSymmetric, kHermitian, kTriangular, kUnitTriangular };

// Of any but a general matrix, only the triangle `fill` is stored.
struct Structure {
  Shape shape = kGeneral;
  cublasFillMode_t fill = CUBLAS_FILL_MODE_FULL;
};

struct Region {
  Index row;
  Index column;
  Index rows;
  Index columns;
};

struct Matrix {
  // Every element is the value at `value`, as it is now.
  static Matrix constant(const void* value, cudaDataType type);
  static Matrix constant(float value);

  Matrix sized(Index new_rows, Index new_columns) const;
  Matrix transposed() const;
  Matrix conjugated(bool if_so = true) const;
  Matrix with(Structure new_structure) const;
  Matrix after(cublasOperation_t operation) const;
  // One matrix of the batch.
  Matrix at(Index batch) const;

  bool is_uniform() const {
    return row_step == 0 && column_step == 0;
  }
  Region all() const {
    return {0, 0, rows, columns};
  }
  std::byte* address(Index row, Index column) const;

  // These convert from and to columns that follow each other. Only the stored
  // triangle is written. `T` is complex if the elements are.
  template <typename T>
  void read(Region region, T* to) const;
  template <typename T>
  void write(Region region, const T* from) const;

  template <typename T>
  T first() const {
    T value;
    read({0, 0, 1, 1}, &value);
    return value;
  }

  const void* data = nullptr;
  cudaDataType type = CUDA_R_32F;
  Index rows = 0;
  Index columns = 0;
  // In elements.
  Index row_step = 0;
  Index column_step = 0;
  Index batch_step = 0;
  // Whether `data` leads to a pointer for each matrix of the batch.
  bool is_indirect = false;
  bool is_conjugated = false;
  // Whether the arguments that it was made from are.
  bool is_valid = true;
  Structure structure{};
  // Where it starts, in elements from `data`.
  Index first_element = 0;
  // Set if `data` is the library's own.
  std::shared_ptr<std::vector<std::byte>> owner{};
  // In place of `data`.
  std::optional<std::array<double, 2>> value{};
};

}  // namespace uncuda::kernels::blas
