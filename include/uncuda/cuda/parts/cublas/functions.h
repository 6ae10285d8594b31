// cuBLAS's functions. Their symbols are named apart from those of a real
// libcublas in the same process. It compiles as C.
#pragma once

#include "../../cuComplex.h"
#include "../calls.h"
#include "types.h"

struct __half;
struct __nv_bfloat16;

// A name may end in _v2, and in _64 for sizes of 64 bits.
#define UNCUDA_CUBLAS_AS(Result, name, wide, ...)            \
  Result name##wide(__VA_ARGS__) UNCUDA_SYMBOL(#name #wide); \
  Result name##_v2##wide(__VA_ARGS__) UNCUDA_SYMBOL(#name #wide);
#define UNCUDA_CUBLAS(name, ...) \
  UNCUDA_CUBLAS_AS(cublasStatus_t, name, , __VA_ARGS__)

#ifdef __cplusplus
extern "C" {
#endif

UNCUDA_CUBLAS(cublasCreate, cublasHandle_t*)
UNCUDA_CUBLAS(cublasDestroy, cublasHandle_t)
UNCUDA_CUBLAS(cublasGetVersion, cublasHandle_t, int*)
UNCUDA_CUBLAS(cublasGetProperty, libraryPropertyType, int*)
UNCUDA_CUBLAS(cublasSetWorkspace, cublasHandle_t, void*, size_t)
UNCUDA_CUBLAS_AS(size_t, cublasGetCudartVersion, , void)
UNCUDA_CUBLAS_AS(const char*, cublasGetStatusName, , cublasStatus_t)
UNCUDA_CUBLAS_AS(const char*, cublasGetStatusString, , cublasStatus_t)

// What a handle remembers. Only the first two have an effect.
#define UNCUDA_CUBLAS_SETTINGS(X)     \
  X(Stream, cudaStream_t)             \
  X(PointerMode, cublasPointerMode_t) \
  X(AtomicsMode, cublasAtomicsMode_t) \
  X(MathMode, cublasMath_t)           \
  X(SmCountTarget, int)               \
  X(EmulationStrategy, cublasEmulationStrategy_t)
// NOLINTBEGIN(bugprone-macro-parentheses)
#define UNCUDA_SETTING(name, T)                     \
  UNCUDA_CUBLAS(cublasSet##name, cublasHandle_t, T) \
  UNCUDA_CUBLAS(cublasGet##name, cublasHandle_t, T*)
UNCUDA_CUBLAS_SETTINGS(UNCUDA_SETTING)
#undef UNCUDA_SETTING
// NOLINTEND(bugprone-macro-parentheses)

#define UNCUDA_ROUTINE(name, wide, parameters, ...) \
  UNCUDA_CUBLAS_AS(cublasStatus_t, name, wide, UNCUDA_UNPACK parameters)
#include "routines.h"
#undef UNCUDA_ROUTINE

#ifdef __cplusplus
}

// Older programs give the type of the computation as a type of data.
inline cublasComputeType_t uncuda_compute_type(cudaDataType type) {
  return type == CUDA_R_16F                         ? CUBLAS_COMPUTE_16F
         : type == CUDA_R_32I                       ? CUBLAS_COMPUTE_32I
         : type == CUDA_R_32F || type == CUDA_C_32F ? CUBLAS_COMPUTE_32F
         : type == CUDA_R_64F || type == CUDA_C_64F ? CUBLAS_COMPUTE_64F
                                                    : cublasComputeType_t(0);
}
#define UNCUDA_BY_DATA_TYPE(name, parameters, ...)                           \
  static inline cublasStatus_t name(                                         \
      cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, \
      int m, int n, int k, const void* alpha, UNCUDA_UNPACK parameters,      \
      cudaDataType compute, cublasGemmAlgo_t algorithm) {                    \
    return name(                                                             \
        handle, op_a, op_b, m, n, k, alpha, __VA_ARGS__,                     \
        uncuda_compute_type(compute), algorithm);                            \
  }
UNCUDA_BY_DATA_TYPE(
    cublasGemmEx,
    (const void* a, cudaDataType a_type, int lda, const void* b,
     cudaDataType b_type, int ldb, const void* beta, void* c,
     cudaDataType c_type, int ldc),
    a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc)
UNCUDA_BY_DATA_TYPE(
    cublasGemmBatchedEx,
    (const void* const* a, cudaDataType a_type, int lda, const void* const* b,
     cudaDataType b_type, int ldb, const void* beta, void* const* c,
     cudaDataType c_type, int ldc, int count),
    a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc, count)
UNCUDA_BY_DATA_TYPE(
    cublasGemmStridedBatchedEx,
    (const void* a, cudaDataType a_type, int lda, long long a_step,
     const void* b, cudaDataType b_type, int ldb, long long b_step,
     const void* beta, void* c, cudaDataType c_type, int ldc, long long c_step,
     int count),
    a, a_type, lda, a_step, b, b_type, ldb, b_step, beta, c, c_type, ldc,
    c_step, count)
#undef UNCUDA_BY_DATA_TYPE
#endif
