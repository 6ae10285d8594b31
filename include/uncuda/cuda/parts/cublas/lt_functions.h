// cuBLASLt's functions. It compiles as C.
#pragma once

#include "functions.h"
#include "lt_types.h"

#ifdef __cplusplus
extern "C" {
#endif

UNCUDA_CUBLAS(cublasLtCreate, cublasLtHandle_t*)
UNCUDA_CUBLAS(cublasLtDestroy, cublasLtHandle_t)
UNCUDA_CUBLAS(cublasLtGetProperty, libraryPropertyType, int*)
UNCUDA_CUBLAS_AS(size_t, cublasLtGetVersion, , void)
UNCUDA_CUBLAS_AS(size_t, cublasLtGetCudartVersion, , void)
UNCUDA_CUBLAS_AS(const char*, cublasLtGetStatusName, , cublasStatus_t)
UNCUDA_CUBLAS_AS(const char*, cublasLtGetStatusString, , cublasStatus_t)

// The rest are what it is created from, each after a comma.
#define UNCUDA_DESCRIPTOR(name, Attribute, ...)                               \
  UNCUDA_CUBLAS(name##Init, name##_t __VA_ARGS__)                             \
  UNCUDA_CUBLAS(name##Create, name##_t* __VA_ARGS__)                          \
  UNCUDA_CUBLAS(name##Destroy, name##_t)                                      \
  UNCUDA_CUBLAS(name##SetAttribute, name##_t, Attribute, const void*, size_t) \
  UNCUDA_CUBLAS(name##GetAttribute, name##_t, Attribute, void*, size_t, size_t*)
UNCUDA_DESCRIPTOR(
    cublasLtMatrixLayout, cublasLtMatrixLayoutAttribute_t, , cudaDataType,
    uint64_t, uint64_t, int64_t)
UNCUDA_DESCRIPTOR(
    cublasLtMatmulDesc, cublasLtMatmulDescAttributes_t, , cublasComputeType_t,
    cudaDataType)
UNCUDA_DESCRIPTOR(
    cublasLtMatrixTransformDesc, cublasLtMatrixTransformDescAttributes_t, ,
    cudaDataType)
UNCUDA_DESCRIPTOR(
    cublasLtMatmulPreference, cublasLtMatmulPreferenceAttributes_t, )
#undef UNCUDA_DESCRIPTOR

UNCUDA_CUBLAS(
    cublasLtMatmul, cublasLtHandle_t, cublasLtMatmulDesc_t, const void*,
    const void*, cublasLtMatrixLayout_t, const void*, cublasLtMatrixLayout_t,
    const void*, const void*, cublasLtMatrixLayout_t, void*,
    cublasLtMatrixLayout_t, const cublasLtMatmulAlgo_t*, void*, size_t,
    cudaStream_t)
UNCUDA_CUBLAS(
    cublasLtMatrixTransform, cublasLtHandle_t, cublasLtMatrixTransformDesc_t,
    const void*, const void*, cublasLtMatrixLayout_t, const void*, const void*,
    cublasLtMatrixLayout_t, void*, cublasLtMatrixLayout_t, cudaStream_t)
UNCUDA_CUBLAS(
    cublasLtMatmulAlgoGetHeuristic, cublasLtHandle_t, cublasLtMatmulDesc_t,
    cublasLtMatrixLayout_t, cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
    cublasLtMatrixLayout_t, cublasLtMatmulPreference_t, int,
    cublasLtMatmulHeuristicResult_t*, int*)
UNCUDA_CUBLAS(
    cublasLtMatmulAlgoCheck, cublasLtHandle_t, cublasLtMatmulDesc_t,
    cublasLtMatrixLayout_t, cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
    cublasLtMatrixLayout_t, const cublasLtMatmulAlgo_t*,
    cublasLtMatmulHeuristicResult_t*)

#ifdef __cplusplus
}
#endif
