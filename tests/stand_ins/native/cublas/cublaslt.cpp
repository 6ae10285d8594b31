// A cuBLASLt 12.4.5 that multiplies on the CPU.
#include <cublasLt.h>
#include <stdlib.h>

#include "stand_in.h"

namespace {

constexpr uint64_t kAlgorithm = 0xa190;
constexpr uint64_t kWantedWorkspace = 4096;

// The opaque types are arrays of words, used thus.
enum { kTransA, kTransB };
enum { kType, kRows, kColumns, kStride };
enum { kId, kWorkspace };

template <typename Opaque>
Opaque* acquire(const char* kind) {
  return static_cast<Opaque*>(stand_in_acquire(kind, sizeof(Opaque)));
}

cublasStatus_t release(const char* function, const char* kind, void* resource) {
  stand_in_release(kind, resource);
  return stand_in_fails(function) ? CUBLAS_STATUS_INTERNAL_ERROR
                                  : CUBLAS_STATUS_SUCCESS;
}

StandInMatrix view(
    const void* data, cublasLtMatrixLayout_t layout, bool is_transposed) {
  return {
      data, static_cast<int64_t>(layout->data[kStride]), is_transposed,
      layout->data[kType] == CUDA_R_8F_E4M3};
}

int rows(cublasLtMatrixLayout_t layout, bool is_transposed) {
  return static_cast<int>(layout->data[is_transposed ? kColumns : kRows]);
}

int columns(cublasLtMatrixLayout_t layout, bool is_transposed) {
  return rows(layout, !is_transposed);
}

}  // namespace

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  MAY_FAIL(CUBLAS_STATUS_ALLOC_FAILED)
  *handle = static_cast<cublasLtHandle_t>(stand_in_acquire("lt_handle", 1));
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  return release(__func__, "lt_handle", handle);
}

size_t cublasLtGetVersion() {
  return 120405;
}

cublasStatus_t cublasLtGetProperty(libraryPropertyType type, int* value) {
  const int minor = getenv("STAND_IN_OTHER_LT") != nullptr ? 9 : 4;
  *value = type == MAJOR_VERSION ? 12 : type == MINOR_VERSION ? minor : 5;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescCreate(
    cublasLtMatmulDesc_t* operation, cublasComputeType_t compute,
    cudaDataType_t scale) {
  MAY_FAIL(CUBLAS_STATUS_ALLOC_FAILED)
  if (compute != CUBLAS_COMPUTE_32F || scale != CUDA_R_32F) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  *operation = acquire<cublasLtMatmulDescOpaque_t>("operation");
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation) {
  return release(__func__, "operation", operation);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(
    cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t key,
    const void* value, size_t bytes) {
  MAY_FAIL(CUBLAS_STATUS_INTERNAL_ERROR)
  const bool is_a = key == CUBLASLT_MATMUL_DESC_TRANSA;
  if ((!is_a && key != CUBLASLT_MATMUL_DESC_TRANSB) ||
      bytes != sizeof(int32_t)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  operation->data[is_a ? kTransA : kTransB] =
      *static_cast<const int32_t*>(value) != CUBLAS_OP_N;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutCreate(
    cublasLtMatrixLayout_t* layout, cudaDataType type, uint64_t height,
    uint64_t width, int64_t stride) {
  MAY_FAIL(CUBLAS_STATUS_ALLOC_FAILED)
  *layout = acquire<cublasLtMatrixLayoutOpaque_t>("layout");
  **layout = {{type, height, width, static_cast<uint64_t>(stride)}};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  return release(__func__, "layout", layout);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(
    cublasLtMatmulPreference_t* preference) {
  MAY_FAIL(CUBLAS_STATUS_ALLOC_FAILED)
  *preference = acquire<cublasLtMatmulPreferenceOpaque_t>("preference");
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(
    cublasLtMatmulPreference_t preference) {
  return release(__func__, "preference", preference);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(
    cublasLtMatmulPreference_t preference,
    cublasLtMatmulPreferenceAttributes_t key, const void* value, size_t bytes) {
  MAY_FAIL(CUBLAS_STATUS_INTERNAL_ERROR)
  if (key != CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES ||
      bytes != sizeof(uint64_t)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  preference->data[kWorkspace] = *static_cast<const uint64_t*>(value);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t, cublasLtMatmulDesc_t operation, cublasLtMatrixLayout_t a,
    cublasLtMatrixLayout_t, cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
    cublasLtMatmulPreference_t preference, int,
    cublasLtMatmulHeuristicResult_t results[], int* count) {
  MAY_FAIL(CUBLAS_STATUS_NOT_SUPPORTED)
  const bool allows_fp8 = stand_in_capability() >= 89 &&
                          operation->data[kTransA] && !operation->data[kTransB];
  *count = a->data[kType] != CUDA_R_8F_E4M3 || allows_fp8;
  const uint64_t workspace =
      preference->data[kWorkspace] >= kWantedWorkspace ? kWantedWorkspace : 0;
  results[0] = {{{kAlgorithm, workspace}}, workspace, CUBLAS_STATUS_SUCCESS};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(
    cublasLtHandle_t handle, cublasLtMatmulDesc_t operation, const void* alpha,
    const void* a_data, cublasLtMatrixLayout_t a, const void* b_data,
    cublasLtMatrixLayout_t b, const void* beta, const void* c_data,
    cublasLtMatrixLayout_t c, void* d_data, cublasLtMatrixLayout_t d,
    const cublasLtMatmulAlgo_t* algorithm, void* workspace,
    size_t workspace_bytes, cudaStream_t) {
  MAY_FAIL(CUBLAS_STATUS_EXECUTION_FAILED)
  const bool transa = operation->data[kTransA];
  const bool transb = operation->data[kTransB];
  const int m = rows(d, false);
  const int n = columns(d, false);
  const int k = columns(a, transa);
  const uint64_t needed = algorithm->data[kWorkspace];
  const bool has_workspace =
      needed == 0 || (workspace_bytes >= needed &&
                      stand_in_holds("memory", workspace, workspace_bytes));
  const bool is_valid = stand_in_holds("lt_handle", handle, 1) &&
                        algorithm->data[kId] == kAlgorithm && has_workspace &&
                        rows(a, transa) == m && rows(b, transb) == k &&
                        columns(b, transb) == n;
  if (!is_valid) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  return stand_in_multiply(
             m, n, k, *static_cast<const float*>(alpha),
             view(a_data, a, transa), view(b_data, b, transb),
             *static_cast<const float*>(beta), view(c_data, c, false),
             static_cast<float*>(d_data))
             ? CUBLAS_STATUS_SUCCESS
             : CUBLAS_STATUS_INVALID_VALUE;
}
