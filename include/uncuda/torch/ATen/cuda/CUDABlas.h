// torch's typed forms of cuBLAS's products.
#pragma once

#include <ATen/OpMathType.h>
#include <ATen/cuda/CUDAContext.h>

#include <algorithm>
#include <string_view>
#include <type_traits>

namespace at::cuda::blas {
inline namespace virtual_blas {
namespace typed {

template <typename T>
constexpr cudaDataType kType =
    std::is_same_v<T, at::Half>               ? CUDA_R_16F
    : std::is_same_v<T, at::BFloat16>         ? CUDA_R_16BF
    : std::is_same_v<T, float>                ? CUDA_R_32F
    : std::is_same_v<T, double>               ? CUDA_R_64F
    : std::is_same_v<T, c10::complex<float>>  ? CUDA_C_32F
    : std::is_same_v<T, c10::complex<double>> ? CUDA_C_64F
                                              : CUDA_R_8U;

inline cublasOperation_t operation(char letter) {
  const size_t at = std::string_view("nNtTcC").find(letter);
  TORCH_CHECK(at < 6, "a transposition must be n, t or c, and not ", letter);
  return static_cast<cublasOperation_t>(at / 2);
}

// That of a single column may be anything.
inline int64_t step(int64_t given, char letter, int64_t rows, int64_t columns) {
  if (operation(letter) != CUBLAS_OP_N) {
    std::swap(rows, columns);
  }
  return columns > 1 && rows > 0 ? given : std::max<int64_t>(rows, 1);
}

}  // namespace typed

class PointerModeGuard {
 public:
  PointerModeGuard(cublasHandle_t handle, cublasPointerMode_t mode)
      : handle_(handle) {
    TORCH_CUDABLAS_CHECK(cublasGetPointerMode(handle, &before_));
    TORCH_CUDABLAS_CHECK(cublasSetPointerMode(handle, mode));
  }
  ~PointerModeGuard() {
    cublasSetPointerMode(handle_, before_);
  }

 private:
  cublasHandle_t handle_;
  cublasPointerMode_t before_{};
};

template <typename T, typename Result = T>
void bgemm(
    char op_a, char op_b, int64_t m, int64_t n, int64_t k,
    at::opmath_type<T> alpha, const T* a, int64_t lda, int64_t a_step,
    const T* b, int64_t ldb, int64_t b_step, at::opmath_type<T> beta, Result* c,
    int64_t ldc, int64_t c_step, int64_t count) {
  using namespace typed;
  TORCH_CUDABLAS_CHECK(cublasGemmStridedBatchedEx_64(
      getCurrentCUDABlasHandle(), operation(op_a), operation(op_b), m, n, k,
      &alpha, a, kType<T>, step(lda, op_a, m, k), a_step, b, kType<T>,
      step(ldb, op_b, k, n), b_step, &beta, c, kType<Result>,
      step(ldc, 'n', m, n), c_step, count,
      uncuda_compute_type(kType<at::opmath_type<T>>), CUBLAS_GEMM_DEFAULT));
}

template <typename T, typename Result = T>
void gemm(
    char op_a, char op_b, int64_t m, int64_t n, int64_t k,
    at::opmath_type<T> alpha, const T* a, int64_t lda, const T* b, int64_t ldb,
    at::opmath_type<T> beta, Result* c, int64_t ldc) {
  bgemm(op_a, op_b, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0, 1);
}

template <typename T>
void gemv(
    char op, int64_t m, int64_t n, T alpha, const T* a, int64_t lda, const T* x,
    int64_t incx, T beta, T* y, int64_t incy) {
  const bool is_plain = typed::operation(op) == CUBLAS_OP_N;
  const int64_t rows = is_plain ? m : n;
  const int64_t depth = is_plain ? n : m;
  lda = typed::step(lda, 'n', m, n);
  if (incy == 1) {
    gemm<T>(op, 't', rows, 1, depth, alpha, a, lda, x, incx, beta, y, rows);
  } else {
    // Each element of the result is a batch.
    bgemm<T>(
        op, 't', 1, 1, depth, alpha, a, lda, is_plain ? 1 : lda, x, incx, 0,
        beta, y, 1, incy, rows);
  }
}

#define UNCUDA_DOT(name, routine)                                          \
  template <typename T>                                                    \
  void name(                                                               \
      cublasHandle_t handle, int n, const T* x, int incx, const T* y,      \
      int incy, T* result) {                                               \
    using typed::kType;                                                    \
    TORCH_CUDABLAS_CHECK(routine(                                          \
        handle, n, x, kType<T>, incx, y, kType<T>, incy, result, kType<T>, \
        kType<at::opmath_type<T>>));                                       \
  }
UNCUDA_DOT(dot, cublasDotEx)
UNCUDA_DOT(vdot, cublasDotcEx)
#undef UNCUDA_DOT

}  // namespace virtual_blas
}  // namespace at::cuda::blas
