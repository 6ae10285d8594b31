#include "half/gemm.h"

#ifdef __x86_64__
// Declares the AVX2 member of torch's dispatch stubs.
#define HAVE_AVX2_CPU_DEFINITION
#endif

#include <ATen/Parallel.h>
#include <ATen/Version.h>
#include <ATen/core/Tensor.h>
#include <ATen/native/CPUBlas.h>
#include <ATen/ops/addmm_cpu_dispatch.h>
#include <ATen/ops/from_blob.h>

#include <algorithm>
#include <array>
#include <vector>

#include "half/convert.h"
#include "half/skinny.h"

namespace uncuda::half {
namespace {

using at::native::TransposeType;
using std::int64_t;

// The edge of a float32 panel; a thread holds three, 12 MiB in all.
constexpr int64_t kPanel = 1024;
// Up to this many vectors, widening in registers beats panels.
constexpr int64_t kSkinny = 24;
// Up to this many multiplications, any set-up costs more than they do.
constexpr int64_t kTiny = 256;
// Work, in elements or multiplications, that is worth a second thread.
constexpr int64_t kGrain = 1 << 16;

// Element (i, j) is data[i * row_step + j * column_step]; one step is 1.
template <typename Element>
struct Matrix {
  Element* data;
  int64_t row_step;
  int64_t column_step;

  Element& operator()(int64_t i, int64_t j) const {
    return data[i * row_step + j * column_step];
  }
  Matrix from(int64_t i, int64_t j) const {
    return {&(*this)(i, j), row_step, column_step};
  }
  Matrix transposed() const {
    return {data, column_step, row_step};
  }
};

// c = alpha * a * b + beta * c, where a is m by k and b is k by n.
struct Product {
  int64_t m;
  int64_t n;
  int64_t k;
  float alpha;
  float beta;
  Matrix<const Bits> a;
  Matrix<const Bits> b;
  Matrix<Bits> c;

  Product transposed() const {
    return {
        n, m, k, alpha, beta, b.transposed(), a.transposed(), c.transposed()};
  }
};

// Kept between calls, because fresh pages cost as much as widening them.
float* scratch(int slot, int64_t size) {
  thread_local std::array<std::vector<float>, 3> buffers;
  std::vector<float>& buffer = buffers[slot];
  if (std::ssize(buffer) < size) {
    buffer = std::vector<float>(size);
  }
  return buffer.data();
}

template <typename Body>
void for_ranges(int64_t count, int64_t cost_of_each, const Body& body) {
  if (count * cost_of_each < 2 * kGrain) {
    body(0, count);
  } else {
    at::parallel_for(0, count, 1, body);
  }
}

// Rounds a run of sums into c. A zero beta ignores c, NaN and all.
template <typename Format>
void finish(
    const Product& p, float* sums, Bits* c, int64_t step, int64_t count) {
  if (step != 1 || count < 8) {
    for (int64_t at = 0; at < count; ++at) {
      const float kept =
          p.beta == 0 ? 0 : p.beta * Format::decode(c[at * step]);
      c[at * step] = Format::encode(p.alpha * sums[at] + kept);
    }
    return;
  }
  if (p.beta != 0 || p.alpha != 1) {
    std::array<float, 256> kept{};
    for (int64_t start = 0; start < count; start += std::ssize(kept)) {
      const int64_t length = std::min<int64_t>(kept.size(), count - start);
      if (p.beta != 0) {
        widen<Format>(c + start, kept.data(), length);
      }
      for (int64_t at = 0; at < length; ++at) {
        sums[start + at] = p.alpha * sums[start + at] + p.beta * kept[at];
      }
    }
  }
  narrow<Format>(sums, c, count);
}

// Needs no more than kTiny multiplications.
template <typename Format>
void multiply_directly(const Product& p) {
  std::array<float, kTiny> a;
  std::array<float, kTiny> sums;
  for (int64_t l = 0; l < p.k; ++l) {
    for (int64_t i = 0; i < p.m; ++i) {
      a[l * p.m + i] = Format::decode(p.a(i, l));
    }
  }
  for (int64_t j = 0; j < p.n; ++j) {
    for (int64_t l = 0; l < p.k; ++l) {
      const float factor = Format::decode(p.b(l, j));
      for (int64_t i = 0; i < p.m; ++i) {
        sums[i] = (l == 0 ? 0 : sums[i]) + a[l * p.m + i] * factor;
      }
    }
    finish<Format>(p, sums.data(), &p.c(0, j), 1, p.m);
  }
}

// The panel keeps the order that the matrix has in memory.
template <typename Format>
at::Tensor widen_panel(
    Matrix<const Bits> from, int64_t rows, int64_t columns, float* to) {
  const bool by_rows = from.column_step == 1;
  const int64_t runs = by_rows ? rows : columns;
  const int64_t length = by_rows ? columns : rows;
  const int64_t step = by_rows ? from.row_step : from.column_step;
  for_ranges(runs, length, [&](int64_t begin, int64_t end) {
    for (int64_t run = begin; run < end; ++run) {
      widen<Format>(from.data + run * step, to + run * length, length);
    }
  });
  return at::from_blob(
      to, {rows, columns}, {by_rows ? length : 1, by_rows ? 1 : length},
      at::kFloat);
}

// The size of the fewest equal parts that are no longer than a panel.
int64_t even_part(int64_t size) {
  const int64_t parts = (size + kPanel - 1) / kPanel;
  return std::min(size, ((size + parts - 1) / parts + 15) / 16 * 16);
}

// Needs c to have contiguous columns.
template <typename Format>
void multiply_in_panels(const Product& p) {
  const int64_t height = even_part(p.m);
  const int64_t width = even_part(p.n);
  const int64_t depth = even_part(p.k);
  float* a_panel = scratch(0, height * depth);
  float* b_panel = scratch(1, depth * width);
  float* sums = scratch(2, height * width);
  at::Tensor b;
  for (int64_t j = 0; j < p.n; j += width) {
    const int64_t n = std::min(width, p.n - j);
    for (int64_t i = 0; i < p.m; i += height) {
      const int64_t m = std::min(height, p.m - i);
      at::Tensor c = at::from_blob(sums, {m, n}, {1, m}, at::kFloat);
      for (int64_t l = 0; l < p.k; l += depth) {
        const int64_t k = std::min(depth, p.k - l);
        if (i == 0 || depth < p.k) {
          b = widen_panel<Format>(p.b.from(l, j), k, n, b_panel);
        }
        const at::Tensor a = widen_panel<Format>(p.a.from(i, l), m, k, a_panel);
        at::cpu::addmm_(c, a, b, l == 0 ? 0 : 1);
      }
      for_ranges(n, m, [&](int64_t begin, int64_t end) {
        for (int64_t column = begin; column < end; ++column) {
          finish<Format>(p, sums + column * m, &p.c(i, j + column), 1, m);
        }
      });
    }
  }
}

#ifdef UNCUDA_VECTORS
// Needs n to be small.
template <typename Format>
void multiply_skinny(const Product& p) {
  float* vectors = scratch(1, p.n * p.k);
  for (int64_t j = 0; j < p.n; ++j) {
    if (p.b.row_step == 1) {
      widen<Format>(&p.b(0, j), vectors + j * p.k, p.k);
      continue;
    }
    for (int64_t l = 0; l < p.k; ++l) {
      vectors[j * p.k + l] = Format::decode(p.b(l, j));
    }
  }
  const bool by_rows = p.a.column_step == 1 && (p.a.row_step != 1 || p.m == 1);
  // The sums of one block stay in the first-level cache.
  const int64_t block = 4096 / p.n / 8 * 8;
  for_ranges((p.m + 7) / 8, 8 * p.n * p.k, [&](int64_t begin, int64_t end) {
    const int64_t last = std::min(p.m, end * 8);
    for (int64_t i = begin * 8; i < last; i += block) {
      const int64_t rows = std::min(block, last - i);
      float* sums = scratch(2, rows * p.n);
      std::fill_n(sums, rows * p.n, 0.0F);
      const int64_t stride = by_rows ? p.a.row_step : p.a.column_step;
      const SkinnyProduct part{&p.a(i, 0), stride, rows, p.k,
                               vectors,    p.n,    sums};
      by_rows ? multiply_rows<Format>(part) : multiply_columns<Format>(part);
      for (int64_t j = 0; j < p.n; ++j) {
        finish<Format>(p, sums + j * rows, &p.c(i, j), p.c.row_step, rows);
      }
    }
  });
}
#endif

template <typename Format>
void multiply(const Product& p) {
  if (p.m * p.n * p.k <= kTiny) {
    return multiply_directly<Format>(p);
  }
#ifdef UNCUDA_VECTORS
  const int64_t vectors = std::min(p.m, p.n);
  if (has_vectors() && vectors <= kSkinny && vectors * p.k <= kPanel * kPanel) {
    return multiply_skinny<Format>(p.n <= p.m ? p : p.transposed());
  }
#endif
  multiply_in_panels<Format>(p);
}

at::native::cpublas::gemm_fn reference_gemm() {
  using Stub = decltype(at::native::cpublas::gemm_stub);
#ifdef __x86_64__
  static const bool has_avx2 = at::get_cpu_capability().starts_with("AVX");
  if (has_avx2) {
    return Stub::AVX2;
  }
#endif
  return Stub::DEFAULT;
}

Matrix<const Bits> operand(
    const void* data, TransposeType transpose, int64_t stride) {
  const Matrix<const Bits> by_columns{
      static_cast<const Bits*>(data), 1, stride};
  return transpose == TransposeType::NoTranspose ? by_columns
                                                 : by_columns.transposed();
}

// Column-major, as in BLAS.
void gemm(
    at::ScalarType type, TransposeType transpose_a, TransposeType transpose_b,
    int64_t m, int64_t n, int64_t k, const at::Scalar& alpha, const void* a,
    int64_t lda, const void* b, int64_t ldb, const at::Scalar& beta, void* c,
    int64_t ldc) {
  // Without our vector kernels, torch's own dot products are the faster.
  const bool is_dot =
      !has_vectors() && n <= 2 && transpose_a != TransposeType::NoTranspose;
  if ((type != at::kHalf && type != at::kBFloat16) || m * n * k == 0 ||
      is_dot) {
    return reference_gemm()(
        type, transpose_a, transpose_b, m, n, k, alpha, a, lda, b, ldb, beta, c,
        ldc);
  }
  const Product product{
      m,
      n,
      k,
      alpha.toFloat(),
      beta.toFloat(),
      operand(a, transpose_a, lda),
      operand(b, transpose_b, ldb),
      {static_cast<Bits*>(c), 1, ldc}};
  type == at::kHalf ? multiply<Float16>(product) : multiply<BFloat16>(product);
}

}  // namespace

void use_fast_gemm(bool on) {
  // The stub's only member is private, and caches the kernel chosen for the
  // CPU.
  auto& stub = at::native::cpublas::gemm_stub;
  auto& chosen =
      reinterpret_cast<at::native::DispatchStubImpl&>(stub).cpu_dispatch_ptr;
  static_assert(sizeof stub == sizeof(at::native::DispatchStubImpl));
  // Null makes torch choose again.
  chosen = on ? reinterpret_cast<void*>(gemm) : nullptr;
}

}  // namespace uncuda::half
