// cuBLAS's routines on vectors, and its copies.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "kernels/libraries/routines.h"

namespace uncuda::kernels::blas {
namespace {

constexpr Index kStretch = 1024;

bool are_alike(const Operand& x, const Operand& y) {
  return x.type == y.type && size_of(x.type) != 0;
}

// Whether values of the type `scalar` fit the computation on `vector`.
bool fits(const Operand& scalar, const Operand& vector) {
  return size_of(scalar.type) != 0 && size_of(vector.type) != 0 &&
         (is_complex(vector.type) || !is_complex(scalar.type));
}

// Calls `visit` for each stretch of the vector, in order if they overlap.
template <typename Visit>
Job by_stretches(
    const char* name, const Matrix& x, const Matrix& y, const Visit& visit) {
  const bool overlaps = x.row_step == 0 || y.row_step == 0;
  const Index each = overlaps ? std::max<Index>(x.rows, 1) : 16 * kStretch;
  return {name, {x.data, y.data}, (x.rows + each - 1) / each, [=](Index piece) {
            const Index end = std::min(x.rows, (piece + 1) * each);
            const Index most = overlaps ? 1 : kStretch;
            for (Index row = piece * each; row < end; row += most) {
              visit(Region{row, 0, std::min(most, end - row), 1});
            }
          }};
}

template <typename T>
double measured(Measure kind, const Matrix& x) {
  // Wide enough that squares do not overflow, where the host has such a type.
  long double sum = 0;
  double best = 0;
  Index best_at = 0;
  std::array<T, kStretch> values;
  for (Index row = 0; row < x.rows; row += kStretch) {
    const Index count = std::min(kStretch, x.rows - row);
    x.read({row, 0, count, 1}, values.data());
    for (Index at = 0; at < count; ++at) {
      const long double real = std::real(values[at]);
      const long double imaginary = std::imag(values[at]);
      const auto size =
          static_cast<double>(std::fabs(real) + std::fabs(imaginary));
      sum += kind == kNorm ? (real * real) + (imaginary * imaginary) : size;
      if (best_at == 0 || (kind == kLargest ? size > best : size < best)) {
        best = size;
        best_at = row + at + 1;
      }
    }
  }
  return static_cast<double>(
      kind == kNorm  ? std::sqrt(sum)
      : kind == kSum ? sum
                     : best_at);
}

}  // namespace

Status copy_columns(
    Index rows, Index columns, Index size, const void* from, Index from_step,
    void* to, Index to_step, cudaStream_t stream) {
  if (rows < 0 || columns < 0 || size <= 0 || from_step <= 0 || to_step <= 0) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  if (rows == from_step && rows == to_step) {
    rows *= columns;
    columns = 1;
  }
  const auto copy = [=](Index) {
    for (Index column = 0; column < columns; ++column) {
      std::memmove(
          static_cast<std::byte*>(to) + (column * to_step * size),
          static_cast<const std::byte*>(from) + (column * from_step * size),
          rows * size);
    }
  };
  return submit_job(
             stream, {"cuBLAS's copy", {from, to}, rows != 0 ? 1 : 0, copy})
             ? CUBLAS_STATUS_SUCCESS
             : CUBLAS_STATUS_MAPPING_ERROR;
}

Status Call::scal(Index n, In alpha, In x) const {
  if (!fits(alpha, x)) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  const Matrix vector = x.vector(x.step > 0 ? std::max<Index>(n, 0) : 0);
  return run({scalar(alpha), vector, {}, Matrix::constant(0), {}, vector});
}

Status Call::axpy(Index n, In alpha, In x, In y) const {
  if (!fits(alpha, x) || !are_alike(x, y)) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  n = std::max<Index>(n, 0);
  const Matrix out = y.vector(n);
  return run({scalar(alpha), x.vector(n), {}, Matrix::constant(1), out, out});
}

Status Call::move_bytes(Index n, In x, In y, Move move) const {
  if (!are_alike(x, y)) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  const Matrix from = x.vector(std::max<Index>(n, 0));
  const Matrix to = y.vector(from.rows);
  const auto move_stretch = [=](Region part) {
    const Index each = from.row_step == 1 && to.row_step == 1 ? part.rows : 1;
    for (Index row = part.row; row < part.row + part.rows; row += each) {
      move(from.address(row, 0), to.address(row, 0), each * size_of(to.type));
    }
  };
  return run(true, by_stretches(name_, from, to, move_stretch));
}

Status Call::copy(Index n, In x, In y) const {
  return move_bytes(n, x, y, [](std::byte* from, std::byte* to, Index bytes) {
    std::memmove(to, from, bytes);
  });
}

Status Call::swap(Index n, In x, In y) const {
  return move_bytes(n, x, y, [](std::byte* one, std::byte* other, Index bytes) {
    std::swap_ranges(one, one + bytes, other);
  });
}

Status Call::rot(Index n, In x, In y, In cosine, In sine) const {
  if (!fits(sine, x) || !are_alike(x, y)) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  const Matrix first = x.vector(std::max<Index>(n, 0));
  const Matrix second = y.vector(first.rows);
  const Matrix c = scalar(cosine);
  const Matrix s = scalar(sine);
  const auto rotate = [=](Region part) {
    computing_in(first.type, [&]<typename T>(T) {
      std::array<T, kStretch> xs;
      std::array<T, kStretch> ys;
      first.read(part, xs.data());
      second.read(part, ys.data());
      const T along = c.first<T>();
      const T across = s.first<T>();
      for (Index at = 0; at < part.rows; ++at) {
        const T old = xs[at];
        xs[at] = along * old + across * ys[at];
        ys[at] = along * ys[at] - conjugate_of(across) * old;
      }
      first.write(part, xs.data());
      second.write(part, ys.data());
    });
  };
  return run(
      c.is_valid && s.is_valid, by_stretches(name_, first, second, rotate));
}

// A result for the host is 0 if the work is left out.
Matrix Call::result(In given) const {
  Matrix out{given.data, given.type, 1, 1};
  out.is_valid = given.data != nullptr;
  if (out.is_valid && has_host_pointers()) {
    std::memset(out.address(0, 0), 0, size_of(out.type));
  }
  return out;
}

Status Call::dot(bool conjugates, Index n, In x, In y, In sum) const {
  if (!fits(sum, x) || !are_alike(x, y)) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  n = std::max<Index>(n, 0);
  // In doubles, since a GPU's sum by a tree loses less than a sum in order.
  return run(
      {Matrix::constant(1),
       x.vector(n).transposed().conjugated(conjugates),
       y.vector(n),
       Matrix::constant(0),
       {},
       result(sum),
       1,
       is_complex(x.type) ? CUDA_C_64F : CUDA_R_64F});
}

Status Call::measure(Measure kind, Index n, In x, In answer) const {
  if (!fits(answer, x)) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  const Matrix vector = x.vector(x.step > 0 ? std::max<Index>(n, 0) : 0);
  const Matrix out = result(answer);
  return run(out.is_valid, {name_, {vector.data, out.data}, 1, [=](Index) {
                              const double value =
                                  is_complex(vector.type)
                                      ? measured<std::complex<double>>(
                                            kind, vector)
                                      : measured<double>(kind, vector);
                              out.write(out.all(), &value);
                            }});
}

}  // namespace uncuda::kernels::blas
