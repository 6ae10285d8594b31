// cuBLAS's routines that solve equations: triangular ones, and by LU factors.
#include <algorithm>
#include <cmath>

#include "kernels/libraries/routines.h"

namespace uncuda::kernels::blas {
namespace {

constexpr Index kColumnsAtOnce = 256;
constexpr Structure kLowerFactor{kUnitTriangular, CUBLAS_FILL_MODE_LOWER};
constexpr Structure kUpperFactor{kTriangular, CUBLAS_FILL_MODE_UPPER};

template <typename T>
std::vector<T> values_of(const Matrix& matrix, Region region) {
  std::vector<T> values(region.rows * region.columns);
  matrix.read(region, values.data());
  return values;
}

template <typename T>
void divide(T alpha, Matrix a, std::vector<T>& columns) {
  const Structure structure = std::exchange(a.structure, {});
  std::vector<T> space;
  HostBlas<T>::solve(
      a.rows, std::ssize(columns) / a.rows, alpha, panel_of(a, a.all(), space),
      structure, columns.data());
}

template <typename T>
void swap_rows(std::vector<T>& matrix, Index rows, Index one, Index other) {
  for (Index start = 0; start < std::ssize(matrix); start += rows) {
    std::swap(matrix[start + one], matrix[start + other]);
  }
}

// Gauss's elimination. Pivots count from 1, and without them no rows are
// swapped.
template <typename T>
void factor(std::vector<T>& a, Index n, int* pivots) {
  const auto is_smaller = [](T left, T right) {
    return std::fabs(std::real(left)) + std::fabs(std::imag(left)) <
           std::fabs(std::real(right)) + std::fabs(std::imag(right));
  };
  for (Index at = 0; at < n; ++at) {
    T* const column = &a[at * n];
    if (pivots != nullptr) {
      const Index row =
          std::max_element(column + at, column + n, is_smaller) - column;
      pivots[at] = static_cast<int>(row + 1);
      swap_rows(a, n, at, row);
    }
    for (Index row = at + 1; row < n && column[at] != T{}; ++row) {
      column[row] /= column[at];
    }
    for (T* later = column + n; later != a.data() + a.size(); later += n) {
      for (Index row = at + 1; row < n; ++row) {
        later[row] -= column[row] * later[at];
      }
    }
  }
}

// Counting from 1, or 0 if there is none.
template <typename T>
int first_zero_on_diagonal(const std::vector<T>& a, Index n) {
  for (Index at = 0; at < n; ++at) {
    if (a[at * (n + 1)] == T{}) {
      return static_cast<int>(at + 1);
    }
  }
  return 0;
}

template <typename T>
void divide_by_factors(
    const Matrix& factors, Operation op, const int* pivots, std::vector<T>& b) {
  const Index n = factors.rows;
  const bool is_plain = op == CUBLAS_OP_N;
  for (Index at = 0; at < n && pivots != nullptr && is_plain; ++at) {
    swap_rows(b, n, at, pivots[at] - 1);
  }
  divide<T>(
      1, factors.with(is_plain ? kLowerFactor : kUpperFactor).after(op), b);
  divide<T>(
      1, factors.with(is_plain ? kUpperFactor : kLowerFactor).after(op), b);
  for (Index at = n - 1; at >= 0 && pivots != nullptr && !is_plain; --at) {
    swap_rows(b, n, at, pivots[at] - 1);
  }
}

template <typename Int>
Int* pivots_of(Int* all, Index batch, Index n) {
  return all != nullptr ? all + (batch * n) : nullptr;
}

}  // namespace

Status Call::solve(
    const Matrix& alpha, const Matrix& a, const Matrix& b, Index count) const {
  const Index parts =
      b.rows == 0 ? 0 : (b.columns + kColumnsAtOnce - 1) / kColumnsAtOnce;
  const auto solve_part = [=](Index piece) {
    const Index column = piece % parts * kColumnsAtOnce;
    const Region part{
        0, column, b.rows, std::min(kColumnsAtOnce, b.columns - column)};
    const Matrix out = b.at(piece / parts);
    computing_in(b.type, [&]<typename T>(T) {
      std::vector<T> columns = values_of<T>(out, part);
      divide(alpha.first<T>(), a.at(piece / parts), columns);
      out.write(part, columns.data());
    });
  };
  return run(
      alpha.is_valid && a.is_valid && b.is_valid && count >= 0,
      {name_, {alpha.data, a.data, b.data}, count * parts, solve_part});
}

Status Call::getrf(Index n, In a, int* pivots, int* info, Index count) const {
  const Matrix all = a.matrix(n, n);
  const auto factor_one = [=](Index batch) {
    computing_in(all.type, [&]<typename T>(T) {
      std::vector<T> values = values_of<T>(all.at(batch), all.all());
      factor(values, n, pivots_of(pivots, batch, n));
      all.at(batch).write(all.all(), values.data());
      if (info != nullptr) {
        info[batch] = first_zero_on_diagonal(values, n);
      }
    });
  };
  return run(
      all.is_valid && count >= 0,
      {name_, {a.data, pivots, info}, count, factor_one});
}

Status Call::getrs(
    Operation op, Index n, Index columns, In a, const int* pivots, In b,
    int* info, Index count) const {
  const Matrix factors = a.matrix(n, n);
  const Matrix out = b.matrix(n, columns);
  const bool is_valid = factors.after(op).is_valid && out.is_valid &&
                        count >= 0 && info != nullptr;
  // It is the host's, and tells only of bad arguments.
  if (info != nullptr) {
    *info = is_valid ? 0 : -1;
  }
  const auto solve_one = [=](Index batch) {
    computing_in(out.type, [&]<typename T>(T) {
      std::vector<T> values = values_of<T>(out.at(batch), out.all());
      divide_by_factors(
          factors.at(batch), op, pivots_of(pivots, batch, n), values);
      out.at(batch).write(out.all(), values.data());
    });
  };
  return run(
      is_valid,
      {name_, {a.data, pivots, b.data}, n == 0 ? 0 : count, solve_one});
}

Status Call::invert(
    bool is_factored, Index n, In a, const int* pivots, In c, int* info,
    Index count) const {
  const Matrix all = a.matrix(n, n);
  const Matrix out = c.matrix(n, n);
  const auto invert_one = [=](Index batch) {
    computing_in(all.type, [&]<typename T>(T) {
      std::vector<T> factors = values_of<T>(all.at(batch), all.all());
      std::vector<int> own_pivots(n);
      if (!is_factored) {
        factor(factors, n, own_pivots.data());
      }
      info[batch] = first_zero_on_diagonal(factors, n);
      std::vector<T> inverse(n * n);
      for (Index at = 0; at < n; ++at) {
        inverse[at * (n + 1)] = 1;
      }
      divide_by_factors(
          {factors.data(), all.type, n, n, 1, n}, CUBLAS_OP_N,
          is_factored ? pivots_of(pivots, batch, n) : own_pivots.data(),
          inverse);
      out.at(batch).write(out.all(), inverse.data());
    });
  };
  return run(
      all.is_valid && out.is_valid && count >= 0 && info != nullptr &&
          (is_factored || n <= 32),
      {name_, {a.data, pivots, c.data, info}, n == 0 ? 0 : count, invert_one});
}

}  // namespace uncuda::kernels::blas
