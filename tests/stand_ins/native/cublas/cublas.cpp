// A cuBLAS 12.4.5 that multiplies on the CPU.
#include <cublas_v2.h>

#include "stand_in.h"

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  MAY_FAIL(CUBLAS_STATUS_ALLOC_FAILED)
  *handle = static_cast<cublasHandle_t>(stand_in_acquire("handle", 1));
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  stand_in_release("handle", handle);
  MAY_FAIL(CUBLAS_STATUS_INTERNAL_ERROR)
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetVersion(cublasHandle_t, int* version) {
  MAY_FAIL(CUBLAS_STATUS_INTERNAL_ERROR)
  *version = 120405;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetProperty(libraryPropertyType type, int* value) {
  *value = type == MAJOR_VERSION ? 12 : type == MINOR_VERSION ? 4 : 5;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSgemm(
    cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb,
    int m, int n, int k, const float* alpha, const float* a, int lda,
    const float* b, int ldb, const float* beta, float* c, int ldc) {
  MAY_FAIL(CUBLAS_STATUS_EXECUTION_FAILED)
  const StandInMatrix result{c, ldc, false, CUDA_R_32F};
  const bool is_valid = stand_in_holds("handle", handle, 1) &&
                        stand_in_multiply(
                            {m,
                             n,
                             k,
                             *alpha,
                             *beta,
                             {a, lda, transa != CUBLAS_OP_N, CUDA_R_32F},
                             {b, ldb, transb != CUBLAS_OP_N, CUDA_R_32F},
                             result,
                             result,
                             nullptr,
                             nullptr});
  return is_valid ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}
