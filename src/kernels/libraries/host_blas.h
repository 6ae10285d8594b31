// The BLAS of this machine, which is looked for when it is first needed.
// Without one, plain loops stand in, and a line on stderr says so.
#pragma once

#include "kernels/libraries/matrix.h"

namespace uncuda::kernels::blas {

// A matrix as a BLAS takes it. `operation` is N, T or C.
template <typename T>
struct Panel {
  T at(Index row, Index column) const {
    if (operation == 'N') {
      return data[row + (column * step)];
    }
    const T value = data[column + (row * step)];
    return operation == 'C' ? conjugate_of(value) : value;
  }

  const T* data;
  Index step;
  char operation = 'N';
};

template <typename T>
struct HostBlas {
  // c = alpha a b + beta c, of m rows and n columns.
  static void multiply(
      Index m, Index n, Index k, T alpha, Panel<T> a, Panel<T> b, T beta, T* c,
      Index c_step);

  // b = alpha b / a, from the left. `structure` is that of `a` after its
  // operation, and the columns of b follow each other.
  static void solve(
      Index m, Index n, T alpha, Panel<T> a, Structure structure, T* b);
};

}  // namespace uncuda::kernels::blas
