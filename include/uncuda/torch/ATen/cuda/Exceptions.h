#pragma once

#include <ATen/Context.h>
#include <c10/cuda/CUDAException.h>
#include <cublas_v2.h>

#define AT_CUDA_CHECK(EXPR) C10_CUDA_CHECK(EXPR)

#define TORCH_CUDABLAS_CHECK(EXPR)                          \
  do {                                                      \
    const cublasStatus_t uncuda_status = EXPR;              \
    TORCH_CHECK(                                            \
        uncuda_status == CUBLAS_STATUS_SUCCESS,             \
        "CUDA error: ", cublasGetStatusName(uncuda_status), \
        " when calling `" #EXPR "`");                       \
  } while (false)
