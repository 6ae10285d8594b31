// The table of cuBLAS's routines. Each is given to UNCUDA_ROUTINE with its
// name, its suffix, its parameters and what it does. functions.h declares them
// from it, and the engine defines them, in the terms of its `routines.h`.
//
// `I` is the type of sizes and `W` the suffix for it. `P` starts the names for
// the type `T`, whose real part is an `R`.

// NOLINTBEGIN(bugprone-macro-parentheses)
#define UNCUDA_UNPACK(...) __VA_ARGS__
#define UNCUDA_BLAS(name, W, parameters, ...)                     \
  UNCUDA_ROUTINE(                                                 \
      name, W, (cublasHandle_t handle, UNCUDA_UNPACK parameters), \
      Call(handle, #name).__VA_ARGS__)

// ---- Copies ----

#define UNCUDA_BLAS_COPIES(verb, I, W)                                        \
  UNCUDA_ROUTINE(                                                             \
      verb##Vector, W, (I n, I size, const void* x, I incx, void* y, I incy), \
      copy_columns(1, n, size, x, incx, y, incy, nullptr))                    \
  UNCUDA_ROUTINE(                                                             \
      verb##VectorAsync, W,                                                   \
      (I n, I size, const void* x, I incx, void* y, I incy,                   \
       cudaStream_t stream),                                                  \
      copy_columns(1, n, size, x, incx, y, incy, stream))                     \
  UNCUDA_ROUTINE(                                                             \
      verb##Matrix, W,                                                        \
      (I m, I n, I size, const void* a, I lda, void* b, I ldb),               \
      copy_columns(m, n, size, a, lda, b, ldb, nullptr))                      \
  UNCUDA_ROUTINE(                                                             \
      verb##MatrixAsync, W,                                                   \
      (I m, I n, I size, const void* a, I lda, void* b, I ldb,                \
       cudaStream_t stream),                                                  \
      copy_columns(m, n, size, a, lda, b, ldb, stream))

// ---- Vectors ----

#define UNCUDA_BLAS_SCALE(name, T, R, S, I, W)                     \
  UNCUDA_BLAS(                                                     \
      name##scal, W, (I n, const S* alpha, T* x, I incx),          \
      scal(n, alpha, {x, incx}))                                   \
  UNCUDA_BLAS(                                                     \
      name##rot, W,                                                \
      (I n, T * x, I incx, T * y, I incy, const R* c, const S* s), \
      rot(n, {x, incx}, {y, incy}, c, s))

#define UNCUDA_BLAS_DOT(name, conjugates, T, I, W)                       \
  UNCUDA_BLAS(                                                           \
      name, W, (I n, const T* x, I incx, const T* y, I incy, T* result), \
      dot(conjugates, n, {x, incx}, {y, incy}, result))

#define UNCUDA_BLAS_MEASURES(sum, index, T, R, I, W)        \
  UNCUDA_BLAS(                                              \
      sum##nrm2, W, (I n, const T* x, I incx, R* result),   \
      measure(kNorm, n, {x, incx}, result))                 \
  UNCUDA_BLAS(                                              \
      sum##asum, W, (I n, const T* x, I incx, R* result),   \
      measure(kSum, n, {x, incx}, result))                  \
  UNCUDA_BLAS(                                              \
      index##amax, W, (I n, const T* x, I incx, I* result), \
      measure(kLargest, n, {x, incx}, result))              \
  UNCUDA_BLAS(                                              \
      index##amin, W, (I n, const T* x, I incx, I* result), \
      measure(kSmallest, n, {x, incx}, result))

#define UNCUDA_BLAS_X const void *x, cudaDataType x_type
#define UNCUDA_BLAS_Y void *y, cudaDataType y_type
#define UNCUDA_BLAS_RESULT \
  void *result, cudaDataType type, cudaDataType /*execution*/
#define UNCUDA_BLAS_VECTORS_OF_ANY_TYPE(I, W)                               \
  UNCUDA_BLAS(                                                              \
      cublasScalEx, W,                                                      \
      (I n, const void* alpha, cudaDataType type, UNCUDA_BLAS_Y, I incy,    \
       cudaDataType /*execution*/),                                         \
      scal(n, {alpha, type}, {y, y_type, incy}))                            \
  UNCUDA_BLAS(                                                              \
      cublasAxpyEx, W,                                                      \
      (I n, const void* alpha, cudaDataType type, UNCUDA_BLAS_X, I incx,    \
       UNCUDA_BLAS_Y, I incy, cudaDataType /*execution*/),                  \
      axpy(n, {alpha, type}, {x, x_type, incx}, {y, y_type, incy}))         \
  UNCUDA_BLAS(                                                              \
      cublasCopyEx, W, (I n, UNCUDA_BLAS_X, I incx, UNCUDA_BLAS_Y, I incy), \
      copy(n, {x, x_type, incx}, {y, y_type, incy}))                        \
  UNCUDA_BLAS(                                                              \
      cublasSwapEx, W,                                                      \
      (I n, void* x, cudaDataType x_type, I incx, UNCUDA_BLAS_Y, I incy),   \
      swap(n, {x, x_type, incx}, {y, y_type, incy}))                        \
  UNCUDA_BLAS(                                                              \
      cublasRotEx, W,                                                       \
      (I n, void* x, cudaDataType x_type, I incx, UNCUDA_BLAS_Y, I incy,    \
       const void* c, const void* s, cudaDataType type,                     \
       cudaDataType /*execution*/),                                         \
      rot(n, {x, x_type, incx}, {y, y_type, incy}, {c, real_type(type)},    \
          {s, type}))                                                       \
  UNCUDA_BLAS(                                                              \
      cublasDotEx, W,                                                       \
      (I n, UNCUDA_BLAS_X, I incx, const UNCUDA_BLAS_Y, I incy,             \
       UNCUDA_BLAS_RESULT),                                                 \
      dot(false, n, {x, x_type, incx}, {y, y_type, incy}, {result, type}))  \
  UNCUDA_BLAS(                                                              \
      cublasDotcEx, W,                                                      \
      (I n, UNCUDA_BLAS_X, I incx, const UNCUDA_BLAS_Y, I incy,             \
       UNCUDA_BLAS_RESULT),                                                 \
      dot(true, n, {x, x_type, incx}, {y, y_type, incy}, {result, type}))   \
  UNCUDA_BLAS(                                                              \
      cublasNrm2Ex, W, (I n, UNCUDA_BLAS_X, I incx, UNCUDA_BLAS_RESULT),    \
      measure(kNorm, n, {x, x_type, incx}, {result, type}))                 \
  UNCUDA_BLAS(                                                              \
      cublasAsumEx, W, (I n, UNCUDA_BLAS_X, I incx, UNCUDA_BLAS_RESULT),    \
      measure(kSum, n, {x, x_type, incx}, {result, type}))                  \
  UNCUDA_BLAS(                                                              \
      cublasIamaxEx, W, (I n, UNCUDA_BLAS_X, I incx, I * result),           \
      measure(kLargest, n, {x, x_type, incx}, result))                      \
  UNCUDA_BLAS(                                                              \
      cublasIaminEx, W, (I n, UNCUDA_BLAS_X, I incx, I * result),           \
      measure(kSmallest, n, {x, x_type, incx}, result))

// ---- General products ----

#define UNCUDA_BLAS_GEMV_SIZES(I) cublasOperation_t op, I m, I n
#define UNCUDA_BLAS_GEMV_BATCHES(P, In, Out, S, I, W)                          \
  UNCUDA_BLAS(                                                                 \
      P##gemvBatched, W,                                                       \
      (UNCUDA_BLAS_GEMV_SIZES(I), const S* alpha, const In* const* a, I lda,   \
       const In* const* x, I incx, const S* beta, Out* const* y, I incy,       \
       I count),                                                               \
      gemv(op, m, n, alpha, {a, lda}, {x, incx}, beta, {y, incy}, count))      \
  UNCUDA_BLAS(                                                                 \
      P##gemvStridedBatched, W,                                                \
      (UNCUDA_BLAS_GEMV_SIZES(I), const S* alpha, const In* a, I lda,          \
       long long a_step, const In* x, I incx, long long x_step, const S* beta, \
       Out* y, I incy, long long y_step, I count),                             \
      gemv(                                                                    \
          op, m, n, alpha, {a, lda, a_step}, {x, incx, x_step}, beta,          \
          {y, incy, y_step}, count))

#define UNCUDA_BLAS_GEMM_SIZES(I) \
  cublasOperation_t op_a, cublasOperation_t op_b, I m, I n, I k
#define UNCUDA_BLAS_GEMM(name, T, I, W)                                        \
  UNCUDA_BLAS(                                                                 \
      name, W,                                                                 \
      (UNCUDA_BLAS_GEMM_SIZES(I), const T* alpha, const T* a, I lda,           \
       const T* b, I ldb, const T* beta, T* c, I ldc),                         \
      gemm(op_a, op_b, m, n, k, alpha, {a, lda}, {b, ldb}, beta, {c, ldc}, 1)) \
  UNCUDA_BLAS(                                                                 \
      name##Batched, W,                                                        \
      (UNCUDA_BLAS_GEMM_SIZES(I), const T* alpha, const T* const* a, I lda,    \
       const T* const* b, I ldb, const T* beta, T* const* c, I ldc, I count),  \
      gemm(                                                                    \
          op_a, op_b, m, n, k, alpha, {a, lda}, {b, ldb}, beta, {c, ldc},      \
          count))                                                              \
  UNCUDA_BLAS(                                                                 \
      name##StridedBatched, W,                                                 \
      (UNCUDA_BLAS_GEMM_SIZES(I), const T* alpha, const T* a, I lda,           \
       long long a_step, const T* b, I ldb, long long b_step, const T* beta,   \
       T* c, I ldc, long long c_step, I count),                                \
      gemm(                                                                    \
          op_a, op_b, m, n, k, alpha, {a, lda, a_step}, {b, ldb, b_step},      \
          beta, {c, ldc, c_step}, count))

#define UNCUDA_BLAS_GEMM_EX(name, S, I, W)                                    \
  UNCUDA_BLAS(                                                                \
      name, W,                                                                \
      (UNCUDA_BLAS_GEMM_SIZES(I), const S* alpha, const void* a,              \
       cudaDataType a_type, I lda, const void* b, cudaDataType b_type, I ldb, \
       const S* beta, void* c, cudaDataType c_type, I ldc),                   \
      gemm(                                                                   \
          op_a, op_b, m, n, k, alpha, {a, a_type, lda}, {b, b_type, ldb},     \
          beta, {c, c_type, ldc}, 1))

#define UNCUDA_BLAS_METHOD \
  cublasComputeType_t compute, cublasGemmAlgo_t /*algorithm*/
#define UNCUDA_BLAS_GEMM_OF_ANY_TYPE(...) \
  gemm(op_a, op_b, m, n, k, {alpha, scale_type(compute, c_type)}, __VA_ARGS__)
#define UNCUDA_BLAS_BETA {beta, scale_type(compute, c_type)}
#define UNCUDA_BLAS_PRODUCTS_OF_ANY_TYPE(I, W)                                \
  UNCUDA_BLAS(                                                                \
      cublasGemmEx, W,                                                        \
      (UNCUDA_BLAS_GEMM_SIZES(I), const void* alpha, const void* a,           \
       cudaDataType a_type, I lda, const void* b, cudaDataType b_type, I ldb, \
       const void* beta, void* c, cudaDataType c_type, I ldc,                 \
       UNCUDA_BLAS_METHOD),                                                   \
      UNCUDA_BLAS_GEMM_OF_ANY_TYPE(                                           \
          {a, a_type, lda}, {b, b_type, ldb}, UNCUDA_BLAS_BETA,               \
          {c, c_type, ldc}, 1))                                               \
  UNCUDA_BLAS(                                                                \
      cublasGemmBatchedEx, W,                                                 \
      (UNCUDA_BLAS_GEMM_SIZES(I), const void* alpha, const void* const* a,    \
       cudaDataType a_type, I lda, const void* const* b, cudaDataType b_type, \
       I ldb, const void* beta, void* const* c, cudaDataType c_type, I ldc,   \
       I count, UNCUDA_BLAS_METHOD),                                          \
      UNCUDA_BLAS_GEMM_OF_ANY_TYPE(                                           \
          {a, a_type, lda}, {b, b_type, ldb}, UNCUDA_BLAS_BETA,               \
          {c, c_type, ldc}, count))                                           \
  UNCUDA_BLAS(                                                                \
      cublasGemmStridedBatchedEx, W,                                          \
      (UNCUDA_BLAS_GEMM_SIZES(I), const void* alpha, const void* a,           \
       cudaDataType a_type, I lda, long long a_step, const void* b,           \
       cudaDataType b_type, I ldb, long long b_step, const void* beta,        \
       void* c, cudaDataType c_type, I ldc, long long c_step, I count,        \
       UNCUDA_BLAS_METHOD),                                                   \
      UNCUDA_BLAS_GEMM_OF_ANY_TYPE(                                           \
          {a, a_type, lda, a_step}, {b, b_type, ldb, b_step},                 \
          UNCUDA_BLAS_BETA, {c, c_type, ldc, c_step}, count))

#define UNCUDA_BLAS_GER(name, conjugates, T, I, W)                             \
  UNCUDA_BLAS(                                                                 \
      name, W,                                                                 \
      (I m, I n, const T* alpha, const T* x, I incx, const T* y, I incy, T* a, \
       I lda),                                                                 \
      ger(conjugates, m, n, alpha, {x, incx}, {y, incy}, {a, lda}))

// ---- Symmetric and Hermitian matrices. `S` is the type of a factor that must
// keep them so. ----

#define UNCUDA_BLAS_RANK_SIZES(I) \
  cublasFillMode_t fill, cublasOperation_t op, I n, I k
#define UNCUDA_BLAS_MIRRORED(name, shape, T, S, I, W)                          \
  UNCUDA_BLAS(                                                                 \
      name##mv, W,                                                             \
      (cublasFillMode_t fill, I n, const T* alpha, const T* a, I lda,          \
       const T* x, I incx, const T* beta, T* y, I incy),                       \
      symv({shape, fill}, n, alpha, {a, lda}, {x, incx}, beta, {y, incy}))     \
  UNCUDA_BLAS(                                                                 \
      name##mm, W,                                                             \
      (cublasSideMode_t side, cublasFillMode_t fill, I m, I n, const T* alpha, \
       const T* a, I lda, const T* b, I ldb, const T* beta, T* c, I ldc),      \
      symm(                                                                    \
          {shape, fill}, side, m, n, alpha, {a, lda}, {b, ldb}, beta,          \
          {c, ldc}))                                                           \
  UNCUDA_BLAS(                                                                 \
      name##r, W,                                                              \
      (cublasFillMode_t fill, I n, const S* alpha, const T* x, I incx, T* a,   \
       I lda),                                                                 \
      syr({shape, fill}, false, n, alpha, {x, incx}, {x, incx}, {a, lda}))     \
  UNCUDA_BLAS(                                                                 \
      name##r2, W,                                                             \
      (cublasFillMode_t fill, I n, const T* alpha, const T* x, I incx,         \
       const T* y, I incy, T* a, I lda),                                       \
      syr({shape, fill}, true, n, alpha, {x, incx}, {y, incy}, {a, lda}))      \
  UNCUDA_BLAS(                                                                 \
      name##rk, W,                                                             \
      (UNCUDA_BLAS_RANK_SIZES(I), const S* alpha, const T* a, I lda,           \
       const S* beta, T* c, I ldc),                                            \
      syrk(                                                                    \
          {shape, fill}, false, op, n, k, alpha, {a, lda}, {a, lda}, beta,     \
          {c, ldc}))                                                           \
  UNCUDA_BLAS(                                                                 \
      name##rkx, W,                                                            \
      (UNCUDA_BLAS_RANK_SIZES(I), const T* alpha, const T* a, I lda,           \
       const T* b, I ldb, const S* beta, T* c, I ldc),                         \
      syrk(                                                                    \
          {shape, fill}, false, op, n, k, alpha, {a, lda}, {b, ldb}, beta,     \
          {c, ldc}))                                                           \
  UNCUDA_BLAS(                                                                 \
      name##r2k, W,                                                            \
      (UNCUDA_BLAS_RANK_SIZES(I), const T* alpha, const T* a, I lda,           \
       const T* b, I ldb, const S* beta, T* c, I ldc),                         \
      syrk(                                                                    \
          {shape, fill}, true, op, n, k, alpha, {a, lda}, {b, ldb}, beta,      \
          {c, ldc}))

// ---- Triangular matrices, and LU factors ----

#define UNCUDA_BLAS_TRIANGLE \
  cublasFillMode_t fill, cublasOperation_t op, cublasDiagType_t diagonal
#define UNCUDA_BLAS_TRIANGULAR(P, T, I, W)                                     \
  UNCUDA_BLAS(                                                                 \
      P##trmv, W,                                                              \
      (UNCUDA_BLAS_TRIANGLE, I n, const T* a, I lda, T* x, I incx),            \
      trmv(triangle(fill, diagonal), op, n, {a, lda}, {x, incx}))              \
  UNCUDA_BLAS(                                                                 \
      P##trsv, W,                                                              \
      (UNCUDA_BLAS_TRIANGLE, I n, const T* a, I lda, T* x, I incx),            \
      trsv(triangle(fill, diagonal), op, n, {a, lda}, {x, incx}))              \
  UNCUDA_BLAS(                                                                 \
      P##trmm, W,                                                              \
      (cublasSideMode_t side, UNCUDA_BLAS_TRIANGLE, I m, I n, const T* alpha,  \
       const T* a, I lda, const T* b, I ldb, T* c, I ldc),                     \
      trmm(                                                                    \
          triangle(fill, diagonal), side, op, m, n, alpha, {a, lda}, {b, ldb}, \
          {c, ldc}))                                                           \
  UNCUDA_BLAS(                                                                 \
      P##trsm, W,                                                              \
      (cublasSideMode_t side, UNCUDA_BLAS_TRIANGLE, I m, I n, const T* alpha,  \
       const T* a, I lda, T* b, I ldb),                                        \
      trsm(                                                                    \
          triangle(fill, diagonal), side, op, m, n, alpha, {a, lda}, {b, ldb}, \
          1))                                                                  \
  UNCUDA_BLAS(                                                                 \
      P##trsmBatched, W,                                                       \
      (cublasSideMode_t side, UNCUDA_BLAS_TRIANGLE, I m, I n, const T* alpha,  \
       const T* const* a, I lda, T* const* b, I ldb, I count),                 \
      trsm(                                                                    \
          triangle(fill, diagonal), side, op, m, n, alpha, {a, lda}, {b, ldb}, \
          count))

#define UNCUDA_BLAS_FACTORS(P, T)                                            \
  UNCUDA_BLAS(                                                               \
      P##getrfBatched, ,                                                     \
      (int n, T* const* a, int lda, int* pivots, int* info, int count),      \
      getrf(n, {a, lda}, pivots, info, count))                               \
  UNCUDA_BLAS(                                                               \
      P##getrsBatched, ,                                                     \
      (cublasOperation_t op, int n, int columns, const T* const* a, int lda, \
       const int* pivots, T* const* b, int ldb, int* info, int count),       \
      getrs(op, n, columns, {a, lda}, pivots, {b, ldb}, info, count))        \
  UNCUDA_BLAS(                                                               \
      P##getriBatched, ,                                                     \
      (int n, const T* const* a, int lda, const int* pivots, T* const* c,    \
       int ldc, int* info, int count),                                       \
      invert(true, n, {a, lda}, pivots, {c, ldc}, info, count))              \
  UNCUDA_BLAS(                                                               \
      P##matinvBatched, ,                                                    \
      (int n, const T* const* a, int lda, T* const* c, int ldc, int* info,   \
       int count),                                                           \
      invert(false, n, {a, lda}, nullptr, {c, ldc}, info, count))

// ---- Which types have which ----

#define UNCUDA_BLAS_FOR_EACH_TYPE(P, T, R, I, W)                               \
  UNCUDA_BLAS_SCALE(P, T, R, T, I, W)                                          \
  UNCUDA_BLAS(                                                                 \
      P##axpy, W, (I n, const T* alpha, const T* x, I incx, T* y, I incy),     \
      axpy(n, alpha, {x, incx}, {y, incy}))                                    \
  UNCUDA_BLAS(                                                                 \
      P##copy, W, (I n, const T* x, I incx, T* y, I incy),                     \
      copy(n, {x, incx}, {y, incy}))                                           \
  UNCUDA_BLAS(                                                                 \
      P##swap, W, (I n, T * x, I incx, T * y, I incy),                         \
      swap(n, {x, incx}, {y, incy}))                                           \
  UNCUDA_BLAS(                                                                 \
      P##gemv, W,                                                              \
      (UNCUDA_BLAS_GEMV_SIZES(I), const T* alpha, const T* a, I lda,           \
       const T* x, I incx, const T* beta, T* y, I incy),                       \
      gemv(op, m, n, alpha, {a, lda}, {x, incx}, beta, {y, incy}, 1))          \
  UNCUDA_BLAS_GEMV_BATCHES(P, T, T, T, I, W)                                   \
  UNCUDA_BLAS_GEMM(P##gemm, T, I, W)                                           \
  UNCUDA_BLAS(                                                                 \
      P##geam, W,                                                              \
      (cublasOperation_t op_a, cublasOperation_t op_b, I m, I n,               \
       const T* alpha, const T* a, I lda, const T* beta, const T* b, I ldb,    \
       T* c, I ldc),                                                           \
      geam(op_a, op_b, m, n, alpha, {a, lda}, beta, {b, ldb}, {c, ldc}))       \
  UNCUDA_BLAS(                                                                 \
      P##dgmm, W,                                                              \
      (cublasSideMode_t side, I m, I n, const T* a, I lda, const T* x, I incx, \
       T* c, I ldc),                                                           \
      dgmm(side, m, n, {a, lda}, {x, incx}, {c, ldc}))                         \
  UNCUDA_BLAS_MIRRORED(P##sy, kSymmetric, T, T, I, W)                          \
  UNCUDA_BLAS_TRIANGULAR(P, T, I, W)

#define UNCUDA_BLAS_FOR_REALS(P, index, T, I, W) \
  UNCUDA_BLAS_FOR_EACH_TYPE(P, T, T, I, W)       \
  UNCUDA_BLAS_MEASURES(P, index, T, T, I, W)     \
  UNCUDA_BLAS_DOT(P##dot, false, T, I, W)        \
  UNCUDA_BLAS_GER(P##ger, false, T, I, W)

#define UNCUDA_BLAS_FOR_COMPLEX(P, mixed, sum, index, T, R, I, W) \
  UNCUDA_BLAS_FOR_EACH_TYPE(P, T, R, I, W)                        \
  UNCUDA_BLAS_SCALE(mixed, T, R, R, I, W)                         \
  UNCUDA_BLAS_MEASURES(sum, index, T, R, I, W)                    \
  UNCUDA_BLAS_DOT(P##dotu, false, T, I, W)                        \
  UNCUDA_BLAS_DOT(P##dotc, true, T, I, W)                         \
  UNCUDA_BLAS_GER(P##geru, false, T, I, W)                        \
  UNCUDA_BLAS_GER(P##gerc, true, T, I, W)                         \
  UNCUDA_BLAS_GEMM(P##gemm3m, T, I, W)                            \
  UNCUDA_BLAS_MIRRORED(P##he, kHermitian, T, R, I, W)

#define UNCUDA_BLAS_WITH_SIZES(I, W)                                        \
  UNCUDA_BLAS_COPIES(cublasSet, I, W)                                       \
  UNCUDA_BLAS_COPIES(cublasGet, I, W)                                       \
  UNCUDA_BLAS_FOR_REALS(cublasS, cublasIs, float, I, W)                     \
  UNCUDA_BLAS_FOR_REALS(cublasD, cublasId, double, I, W)                    \
  UNCUDA_BLAS_FOR_COMPLEX(                                                  \
      cublasC, cublasCs, cublasSc, cublasIc, cuComplex, float, I, W)        \
  UNCUDA_BLAS_FOR_COMPLEX(                                                  \
      cublasZ, cublasZd, cublasDz, cublasIz, cuDoubleComplex, double, I, W) \
  UNCUDA_BLAS_VECTORS_OF_ANY_TYPE(I, W)                                     \
  UNCUDA_BLAS_PRODUCTS_OF_ANY_TYPE(I, W)                                    \
  UNCUDA_BLAS_GEMM(cublasHgemm, struct __half, I, W)                        \
  UNCUDA_BLAS_GEMM_EX(cublasSgemmEx, float, I, W)                           \
  UNCUDA_BLAS_GEMM_EX(cublasCgemmEx, cuComplex, I, W)                       \
  UNCUDA_BLAS_GEMM_EX(cublasCgemm3mEx, cuComplex, I, W)                     \
  UNCUDA_BLAS_GEMV_BATCHES(                                                 \
      cublasHSH, struct __half, struct __half, float, I, W)                 \
  UNCUDA_BLAS_GEMV_BATCHES(cublasHSS, struct __half, float, float, I, W)    \
  UNCUDA_BLAS_GEMV_BATCHES(                                                 \
      cublasTST, struct __nv_bfloat16, struct __nv_bfloat16, float, I, W)   \
  UNCUDA_BLAS_GEMV_BATCHES(cublasTSS, struct __nv_bfloat16, float, float, I, W)

UNCUDA_BLAS_WITH_SIZES(int, )
UNCUDA_BLAS_WITH_SIZES(int64_t, _64)
UNCUDA_BLAS_FACTORS(cublasS, float)
UNCUDA_BLAS_FACTORS(cublasD, double)
UNCUDA_BLAS_FACTORS(cublasC, cuComplex)
UNCUDA_BLAS_FACTORS(cublasZ, cuDoubleComplex)
// NOLINTEND(bugprone-macro-parentheses)
