// The descriptors of cublaslt.cpp. Like NVIDIA's, they take any value and check
// only its size. Using one that is not alive aborts.
#pragma once

#include <cublasLt.h>
#include <stdlib.h>
#include <string.h>

#include "stand_in.h"

namespace {

cublasStatus_t release(const char* function, const char* kind, void* resource) {
  stand_in_release(kind, resource);
  return stand_in_fails(function) ? CUBLAS_STATUS_INTERNAL_ERROR
                                  : CUBLAS_STATUS_SUCCESS;
}

// Each is an array with a word for each attribute, by its number.
constexpr unsigned kAttributeCount = 16;

template <typename Opaque>
Opaque* acquire(const char* kind) {
  return static_cast<Opaque*>(
      stand_in_acquire(kind, kAttributeCount * sizeof(uint64_t)));
}

uint64_t* words(const char* kind, void* descriptor) {
  if (!stand_in_holds(kind, descriptor, 1)) {
    abort();
  }
  return static_cast<uint64_t*>(descriptor);
}

cublasStatus_t copy_if(
    bool is_valid, void* to, const void* from, size_t bytes) {
  if (!is_valid) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  memcpy(to, from, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

bool holds_int32(cublasLtMatmulDescAttributes_t key) {
  return key <= CUBLASLT_MATMUL_DESC_EPILOGUE ||
         key == CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET;
}

}  // namespace

cublasStatus_t cublasLtMatmulDescCreate(
    cublasLtMatmulDesc_t* operation, cublasComputeType_t compute,
    cudaDataType_t scale) {
  MAY_FAIL(CUBLAS_STATUS_ALLOC_FAILED)
  *operation = acquire<cublasLtMatmulDescOpaque_t>("operation");
  uint64_t* values = words("operation", *operation);
  values[CUBLASLT_MATMUL_DESC_COMPUTE_TYPE] = compute;
  values[CUBLASLT_MATMUL_DESC_SCALE_TYPE] = scale;
  values[CUBLASLT_MATMUL_DESC_EPILOGUE] = CUBLASLT_EPILOGUE_DEFAULT;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation) {
  return release(__func__, "operation", operation);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(
    cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t key,
    const void* value, size_t bytes) {
  MAY_FAIL(CUBLAS_STATUS_INTERNAL_ERROR)
  return copy_if(
      holds_int32(key) && bytes == sizeof(int32_t),
      words("operation", operation) + key % kAttributeCount, value, bytes);
}

cublasStatus_t cublasLtMatmulDescGetAttribute(
    cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t key,
    void* value, size_t bytes, size_t*) {
  return copy_if(
      holds_int32(key) && bytes == sizeof(int32_t), value,
      words("operation", operation) + key % kAttributeCount, bytes);
}

cublasStatus_t cublasLtMatrixLayoutCreate(
    cublasLtMatrixLayout_t* layout, cudaDataType type, uint64_t height,
    uint64_t width, int64_t stride) {
  MAY_FAIL(CUBLAS_STATUS_ALLOC_FAILED)
  *layout = acquire<cublasLtMatrixLayoutOpaque_t>("layout");
  uint64_t* values = words("layout", *layout);
  values[CUBLASLT_MATRIX_LAYOUT_TYPE] = type;
  values[CUBLASLT_MATRIX_LAYOUT_ROWS] = height;
  values[CUBLASLT_MATRIX_LAYOUT_COLS] = width;
  values[CUBLASLT_MATRIX_LAYOUT_LD] = stride;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  return release(__func__, "layout", layout);
}

cublasStatus_t cublasLtMatrixLayoutGetAttribute(
    cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t key,
    void* value, size_t bytes, size_t*) {
  return copy_if(
      key <= CUBLASLT_MATRIX_LAYOUT_LD &&
          bytes == (key < CUBLASLT_MATRIX_LAYOUT_ROWS ? 4 : 8),
      value, words("layout", layout) + key % kAttributeCount, bytes);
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
  return copy_if(
      key == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES &&
          bytes == sizeof(uint64_t),
      words("preference", preference), value, bytes);
}

cublasStatus_t cublasLtMatmulPreferenceGetAttribute(
    cublasLtMatmulPreference_t preference,
    cublasLtMatmulPreferenceAttributes_t key, void* value, size_t bytes,
    size_t*) {
  return copy_if(
      key == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES &&
          bytes == sizeof(uint64_t),
      value, words("preference", preference), bytes);
}
