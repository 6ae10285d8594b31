// cuBLAS's entry points.
#include "kernels/libraries/routines.h"
#include "kernels/libraries/version.h"

namespace uncuda::kernels::blas {
namespace {

struct Description {
  Status status;
  const char* name;
  const char* text;
};

Description described(Status status) {
#define UNCUDA_STATUS(name, text)                      \
  {                                                    \
    CUBLAS_STATUS_##name, "CUBLAS_STATUS_" #name, text \
  }
  static constexpr Description kAll[] = {
      UNCUDA_STATUS(SUCCESS, "success"),
      UNCUDA_STATUS(NOT_INITIALIZED, "the handle has not been created"),
      UNCUDA_STATUS(ALLOC_FAILED, "there is not enough memory"),
      UNCUDA_STATUS(INVALID_VALUE, "an argument is not valid"),
      UNCUDA_STATUS(ARCH_MISMATCH, "the device lacks a feature"),
      UNCUDA_STATUS(MAPPING_ERROR, "device memory could not be reached"),
      UNCUDA_STATUS(EXECUTION_FAILED, "the work could not be started"),
      UNCUDA_STATUS(INTERNAL_ERROR, "the library has failed"),
      UNCUDA_STATUS(NOT_SUPPORTED, "this combination is not supported"),
      UNCUDA_STATUS(LICENSE_ERROR, "a licence is missing"),
  };
#undef UNCUDA_STATUS
  for (const Description& description : kAll) {
    if (description.status == status) {
      return description;
    }
  }
  return {status, "unrecognized status", "unrecognized status"};
}

template <typename T>
bool is_valid_setting(T value) {
  if constexpr (std::is_same_v<T, cublasPointerMode_t>) {
    return static_cast<unsigned>(value) <= CUBLAS_POINTER_MODE_DEVICE;
  } else if constexpr (std::is_same_v<T, int>) {
    return value >= 0;
  } else {
    return true;
  }
}

Status checked(const cublasContext* handle, bool is_valid) {
  return handle == nullptr ? CUBLAS_STATUS_NOT_INITIALIZED
         : is_valid        ? CUBLAS_STATUS_SUCCESS
                           : CUBLAS_STATUS_INVALID_VALUE;
}

}  // namespace
}  // namespace uncuda::kernels::blas

using namespace uncuda::kernels::blas;

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  if (handle == nullptr) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  const Status status = checked(handle, true);
  delete handle;
  return status;
}

cublasStatus_t cublasGetVersion(cublasHandle_t /*handle*/, int* version) {
  if (version == nullptr) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  *version = CUBLAS_VERSION;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetProperty(libraryPropertyType part, int* value) {
  return uncuda::kernels::part_of_version(
             part, value, CUBLAS_VER_MAJOR, CUBLAS_VER_MINOR, CUBLAS_VER_PATCH)
             ? CUBLAS_STATUS_SUCCESS
             : CUBLAS_STATUS_INVALID_VALUE;
}

size_t cublasGetCudartVersion() {
  return CUDART_VERSION;
}

cublasStatus_t cublasSetWorkspace(
    cublasHandle_t handle, void* workspace, size_t /*bytes*/) {
  return checked(
      handle, reinterpret_cast<std::uintptr_t>(workspace) % 256 == 0);
}

const char* cublasGetStatusName(cublasStatus_t status) {
  return described(status).name;
}

const char* cublasGetStatusString(cublasStatus_t status) {
  return described(status).text;
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define UNCUDA_SETTING(name, T)                                     \
  cublasStatus_t cublasSet##name(cublasHandle_t handle, T value) {  \
    const Status status = checked(handle, is_valid_setting(value)); \
    if (status == CUBLAS_STATUS_SUCCESS) {                          \
      handle->name = value;                                         \
    }                                                               \
    return status;                                                  \
  }                                                                 \
  cublasStatus_t cublasGet##name(cublasHandle_t handle, T* value) { \
    const Status status = checked(handle, value != nullptr);        \
    if (status == CUBLAS_STATUS_SUCCESS) {                          \
      *value = handle->name;                                        \
    }                                                               \
    return status;                                                  \
  }
// NOLINTEND(bugprone-macro-parentheses)
UNCUDA_CUBLAS_SETTINGS(UNCUDA_SETTING)
#undef UNCUDA_SETTING

// They are many, and would take long to compile with their calls inlined.
#define UNCUDA_ROUTINE(name, wide, parameters, ...)            \
  __attribute__((cold)) cublasStatus_t name##wide parameters { \
    return __VA_ARGS__;                                        \
  }
#include <uncuda/cuda/parts/cublas/routines.h>
#undef UNCUDA_ROUTINE
