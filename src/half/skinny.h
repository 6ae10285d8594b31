// Products of a half-precision matrix with a few float32 vectors, as in token
// generation. Each weight is used so few times that widening it through memory
// would cost more than the arithmetic, so these widen in registers.
#pragma once

#include <algorithm>
#include <cstdint>

#include "half/vectors.h"

#ifdef UNCUDA_VECTORS

namespace uncuda::half {

// Adds sum over l of matrix(i, l) * vectors[j * depth + l] to sums[j * rows +
// i].
struct SkinnyProduct {
  const Bits* matrix;
  std::int64_t stride;
  std::int64_t rows;
  std::int64_t depth;
  const float* vectors;
  std::int64_t count;
  float* sums;
};

namespace detail {

template <typename Format, int kRows, int kCount>
UNCUDA_VECTORS void dot_tile(
    const SkinnyProduct& p, std::int64_t row, std::int64_t first) {
  const Bits* matrix = p.matrix + row * p.stride;
  const float* vectors = p.vectors + first * p.depth;
  Floats partial[kRows][kCount] = {};
  std::int64_t l = 0;
  for (; l + kLanes <= p.depth; l += kLanes) {
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) {
      const Floats weights = load(Format{}, matrix + i * p.stride + l);
#pragma GCC unroll 4
      for (int j = 0; j < kCount; ++j) {
        partial[i][j] = multiply_add(
            weights, load(vectors + j * p.depth + l), partial[i][j]);
      }
    }
  }
#pragma GCC unroll 8
  for (int i = 0; i < kRows; ++i) {
#pragma GCC unroll 4
    for (int j = 0; j < kCount; ++j) {
      float sum = sum_of(partial[i][j]);
      for (std::int64_t rest = l; rest < p.depth; ++rest) {
        sum += Format::decode(matrix[i * p.stride + rest]) *
               vectors[j * p.depth + rest];
      }
      p.sums[(first + j) * p.rows + row + i] += sum;
    }
  }
}

template <typename Format, int kRows>
UNCUDA_VECTORS void dot_rows(const SkinnyProduct& p, std::int64_t row) {
  std::int64_t j = 0;
  for (; j + 2 <= p.count; j += 2) {
    dot_tile<Format, kRows, 2>(p, row, j);
  }
  if (j < p.count) {
    dot_tile<Format, kRows, 1>(p, row, j);
  }
}

template <typename Format, int kDepth, int kCount>
UNCUDA_VECTORS void scale_tile(
    const SkinnyProduct& p, std::int64_t first_l, std::int64_t first) {
  const std::int64_t stride = p.stride;
  const std::int64_t rows = p.rows;
  const Bits* matrix = p.matrix + first_l * stride;
  float* sums = p.sums + first * rows;
  Floats factors[kCount][kDepth];
#pragma GCC unroll 8
  for (int l = 0; l < kDepth; ++l) {
#pragma GCC unroll 4
    for (int j = 0; j < kCount; ++j) {
      factors[j][l] = splat(p.vectors[(first + j) * p.depth + first_l + l]);
    }
  }
  std::int64_t i = 0;
  for (; i + kLanes <= rows; i += kLanes) {
    Floats partial[kCount];
#pragma GCC unroll 4
    for (int j = 0; j < kCount; ++j) {
      partial[j] = load(sums + j * rows + i);
    }
#pragma GCC unroll 8
    for (int l = 0; l < kDepth; ++l) {
      const Floats weights = load(Format{}, matrix + l * stride + i);
#pragma GCC unroll 4
      for (int j = 0; j < kCount; ++j) {
        partial[j] = multiply_add(weights, factors[j][l], partial[j]);
      }
    }
#pragma GCC unroll 4
    for (int j = 0; j < kCount; ++j) {
      store(sums + j * rows + i, partial[j]);
    }
  }
  for (; i < rows; ++i) {
    for (int j = 0; j < kCount; ++j) {
      for (int l = 0; l < kDepth; ++l) {
        sums[j * rows + i] +=
            Format::decode(matrix[l * stride + i]) * factors[j][l][0];
      }
    }
  }
}

template <typename Format, int kDepth>
UNCUDA_VECTORS void scale_columns(const SkinnyProduct& p, std::int64_t l) {
  std::int64_t j = 0;
  for (; j + 2 <= p.count; j += 2) {
    scale_tile<Format, kDepth, 2>(p, l, j);
  }
  if (j < p.count) {
    scale_tile<Format, kDepth, 1>(p, l, j);
  }
}

}  // namespace detail

// matrix(i, l) is matrix[i * stride + l].
template <typename Format>
void multiply_rows(const SkinnyProduct& product) {
  std::int64_t row = 0;
  for (; row + 4 <= product.rows; row += 4) {
    detail::dot_rows<Format, 4>(product, row);
  }
  for (; row < product.rows; ++row) {
    detail::dot_rows<Format, 1>(product, row);
  }
}

// matrix(i, l) is matrix[l * stride + i].
template <typename Format>
void multiply_columns(const SkinnyProduct& product) {
  std::int64_t l = 0;
  for (; l + 4 <= product.depth; l += 4) {
    detail::scale_columns<Format, 4>(product, l);
  }
  for (; l < product.depth; ++l) {
    detail::scale_columns<Format, 1>(product, l);
  }
}

}  // namespace uncuda::half

#endif
