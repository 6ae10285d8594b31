#include "kernels/libraries/matrix.h"

#include <uncuda/cuda/parts/rounding.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

namespace uncuda::kernels::blas {
namespace {

// How each type is stored, and converted.
template <typename T>
struct Plain {
  using Stored = T;
  static T decode(T value) {
    return value;
  }
  template <typename From>
  static T encode(From value) {
    return static_cast<T>(value);
  }
};

template <typename Format>
struct Narrow : Format {
  using Stored = std::uint16_t;
};

template <typename T>
struct Whole : Plain<T> {
  // Bytes saturate, and wider sums wrap around.
  static T encode(double value) {
    using Limited = std::conditional_t<sizeof(T) == 1, T, std::int64_t>;
    return static_cast<T>(to_integer<Limited>(std::nearbyint(value)));
  }
};

template <unsigned kFraction>
struct Tiny : Fp8Format<kFraction> {
  using Stored = std::uint8_t;
  static Stored encode(float value) {
    return Fp8Format<kFraction>::encode(value, /*saturates=*/true);
  }
};

template <typename Function>
void with_format(cudaDataType type, const Function& function) {
  switch (type) {
    case CUDA_R_32F:
      return function(Plain<float>{});
    case CUDA_R_64F:
      return function(Plain<double>{});
    case CUDA_C_32F:
      return function(Plain<std::complex<float>>{});
    case CUDA_C_64F:
      return function(Plain<std::complex<double>>{});
    case CUDA_R_16F:
      return function(Narrow<HalfFormat>{});
    case CUDA_R_16BF:
      return function(Narrow<Bfloat16Format>{});
    case CUDA_R_8F_E4M3:
      return function(Tiny<3>{});
    case CUDA_R_8F_E5M2:
      return function(Tiny<2>{});
    case CUDA_R_8I:
      return function(Whole<std::int8_t>{});
    case CUDA_R_32I:
      return function(Whole<std::int32_t>{});
    case CUDA_R_64I:
      return function(Whole<std::int64_t>{});
    default:
      return;
  }
}

// Calls `visit(stored, at)` for a column's elements, with the usual step known
// to the compiler.
template <typename Stored, typename Visit>
void along_column(std::byte* start, Index step, Index count, Visit visit) {
  auto* const stored = reinterpret_cast<Stored*>(start);
  if (step == 1) {
    for (Index at = 0; at < count; ++at) {
      visit(stored[at], at);
    }
  } else {
    for (Index at = 0; at < count; ++at) {
      visit(stored[at * step], at);
    }
  }
}

template <typename T>
void read_as_stored(const Matrix& matrix, Region region, T* to) {
  with_format(matrix.type, [&]<typename Format>(Format) {
    using Stored = Format::Stored;
    if constexpr (std::is_arithmetic_v<Stored> || !std::is_arithmetic_v<T>) {
      for (Index column = 0; column < region.columns; ++column) {
        along_column<Stored>(
            matrix.address(region.row, region.column + column), matrix.row_step,
            region.rows,
            [out = to + (column * region.rows)](Stored stored, Index at) {
              out[at] = static_cast<T>(Format::decode(stored));
            });
      }
    }
  });
  if (matrix.is_conjugated) {
    std::transform(
        to, to + (region.rows * region.columns), to, conjugate_of<T>);
  }
}

}  // namespace

Index size_of(cudaDataType type) {
  Index size = 0;
  with_format(type, [&]<typename Format>(Format) {
    size = sizeof(typename Format::Stored);
  });
  return size;
}

bool is_complex(cudaDataType type) {
  return real_type(type) != type;
}

cudaDataType real_type(cudaDataType type) {
  return type == CUDA_C_32F   ? CUDA_R_32F
         : type == CUDA_C_64F ? CUDA_R_64F
                              : type;
}

Matrix Matrix::constant(const void* value, cudaDataType type) {
  Matrix matrix{.type = type, .is_valid = value != nullptr};
  matrix.value.emplace();
  if (value != nullptr) {
    std::memcpy(matrix.value->data(), value, size_of(type));
  }
  return matrix;
}

Matrix Matrix::constant(float value) {
  return constant(&value, CUDA_R_32F);
}

Matrix Matrix::sized(Index new_rows, Index new_columns) const {
  Matrix other = *this;
  other.rows = new_rows;
  other.columns = new_columns;
  other.is_valid &= new_rows >= 0 && new_columns >= 0;
  return other;
}

Matrix Matrix::transposed() const {
  Matrix other = sized(columns, rows);
  std::swap(other.row_step, other.column_step);
  other.structure.fill = structure.fill == CUBLAS_FILL_MODE_LOWER
                             ? CUBLAS_FILL_MODE_UPPER
                             : CUBLAS_FILL_MODE_LOWER;
  return other;
}

Matrix Matrix::conjugated(bool if_so) const {
  Matrix other = *this;
  other.is_conjugated ^= if_so && is_complex(type);
  return other;
}

Matrix Matrix::with(Structure new_structure) const {
  Matrix other = *this;
  other.structure = new_structure;
  other.is_valid &= new_structure.fill == CUBLAS_FILL_MODE_LOWER ||
                    new_structure.fill == CUBLAS_FILL_MODE_UPPER;
  return other;
}

Matrix Matrix::after(cublasOperation_t operation) const {
  Matrix other = operation == CUBLAS_OP_N ? *this : transposed();
  other.is_valid &= static_cast<unsigned>(operation) <= CUBLAS_OP_C;
  return other.conjugated(operation == CUBLAS_OP_C);
}

Matrix Matrix::at(Index batch) const {
  Matrix one = *this;
  if (is_indirect) {
    one.data = static_cast<const void* const*>(data)[batch];
    one.is_indirect = false;
  } else if (batch_step != 0 && data != nullptr) {
    one.data = static_cast<const std::byte*>(data) +
               (batch * batch_step * size_of(type));
  }
  return one;
}

std::byte* Matrix::address(Index row, Index column) const {
  const void* start = value ? value->data() : data;
  return static_cast<std::byte*>(const_cast<void*>(start)) +
         ((first_element + row * row_step + column * column_step) *
          size_of(type));
}

template <typename T>
void Matrix::read(Region region, T* to) const {
  read_as_stored(*this, region, to);
  const Shape shape = structure.shape;
  if (shape == kGeneral) {
    return;
  }
  // What stands in the triangle that is not stored.
  std::vector<T> other(region.rows);
  const Matrix mirror = transposed().conjugated(shape == kHermitian);
  const bool is_lower = structure.fill == CUBLAS_FILL_MODE_LOWER;
  for (Index at = 0; at < region.columns; ++at, to += region.rows) {
    const Index column = region.column + at;
    if (shape == kSymmetric || shape == kHermitian) {
      read_as_stored(
          mirror, {region.row, column, region.rows, 1}, other.data());
    }
    for (Index row = 0; row < region.rows; ++row) {
      if (region.row + row != column) {
        to[row] =
            (region.row + row > column) == is_lower ? to[row] : other[row];
      } else if (shape == kHermitian || shape == kUnitTriangular) {
        to[row] = shape == kHermitian ? std::real(to[row]) : 1;
      }
    }
  }
}

template <typename T>
void Matrix::write(Region region, const T* from) const {
  with_format(type, [&]<typename Format>(Format) {
    using Stored = Format::Stored;
    for (Index at = 0; at < region.columns; ++at) {
      const Index column = region.column + at;
      Index begin = region.row;
      Index end = begin + region.rows;
      if (structure.shape != kGeneral) {
        const bool is_lower = structure.fill == CUBLAS_FILL_MODE_LOWER;
        begin = is_lower ? std::max(begin, column) : begin;
        end = is_lower ? end : std::min(end, column + 1);
      }
      const T* const values = from + (at * region.rows) + (begin - region.row);
      along_column<Stored>(
          address(begin, column), row_step, end - begin,
          [values](Stored& stored, Index row) {
            if constexpr (std::is_arithmetic_v<Stored>) {
              stored = Format::encode(std::real(values[row]));
            } else {
              stored = Format::encode(values[row]);
            }
          });
      if constexpr (!std::is_arithmetic_v<Stored>) {
        if (structure.shape == kHermitian && begin <= column && column < end) {
          reinterpret_cast<Stored*>(address(column, column))->imag(0);
        }
      }
    }
  });
}

template void Matrix::read(Region, float*) const;
template void Matrix::read(Region, double*) const;
template void Matrix::read(Region, std::complex<float>*) const;
template void Matrix::read(Region, std::complex<double>*) const;
template void Matrix::write(Region, const float*) const;
template void Matrix::write(Region, const double*) const;
template void Matrix::write(Region, const std::complex<float>*) const;
template void Matrix::write(Region, const std::complex<double>*) const;

}  // namespace uncuda::kernels::blas
