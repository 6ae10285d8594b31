// The part of NVIDIA's interfaces that we call, so that building needs no
// toolkit. The tests' stand-ins check all of it against NVIDIA's headers.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace uncuda::probe::cublas::abi {

// Any handle, descriptor, context or stream. Enumerations and statuses are int.
using Handle = void*;
using Address = unsigned long long;

struct Algorithm {
  std::array<std::uint64_t, 8> data;
};

struct Heuristic {
  Algorithm algorithm;
  std::size_t workspace_bytes;
  int status;
  float waves;
  std::array<int, 4> reserved;
};

// Our name, its value, and NVIDIA's name.
#define UNCUDA_CUBLAS_CONSTANTS(X)                                      \
  X(kStubDriver, 34, CUDA_ERROR_STUB_LIBRARY)                           \
  X(kNoDevice, 100, CUDA_ERROR_NO_DEVICE)                               \
  X(kNotSupported, 15, CUBLAS_STATUS_NOT_SUPPORTED)                     \
  X(kCapabilityMajor, 75, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) \
  X(kCapabilityMinor, 76, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) \
  X(kMajorVersion, 0, MAJOR_VERSION)                                    \
  X(kMinorVersion, 1, MINOR_VERSION)                                    \
  X(kPatchLevel, 2, PATCH_LEVEL)                                        \
  X(kPlain, 0, CUBLAS_OP_N)                                             \
  X(kTransposed, 1, CUBLAS_OP_T)                                        \
  X(kConjugateTransposed, 2, CUBLAS_OP_C)                               \
  X(kFloat32, 0, CUDA_R_32F)                                            \
  X(kFloat64, 1, CUDA_R_64F)                                            \
  X(kFloat16, 2, CUDA_R_16F)                                            \
  X(kComplex32, 4, CUDA_C_32F)                                          \
  X(kComplex64, 5, CUDA_C_64F)                                          \
  X(kInteger32, 10, CUDA_R_32I)                                         \
  X(kFloat8E4M3, 28, CUDA_R_8F_E4M3)                                    \
  X(kComputeFloat32, 68, CUBLAS_COMPUTE_32F)                            \
  X(kComputeType, 0, CUBLASLT_MATMUL_DESC_COMPUTE_TYPE)                 \
  X(kScaleType, 1, CUBLASLT_MATMUL_DESC_SCALE_TYPE)                     \
  X(kPointerMode, 2, CUBLASLT_MATMUL_DESC_POINTER_MODE)                 \
  X(kOperationOnA, 3, CUBLASLT_MATMUL_DESC_TRANSA)                      \
  X(kOperationOnB, 4, CUBLASLT_MATMUL_DESC_TRANSB)                      \
  X(kEpilogue, 7, CUBLASLT_MATMUL_DESC_EPILOGUE)                        \
  X(kHostPointers, 0, CUBLASLT_POINTER_MODE_HOST)                       \
  X(kNoEpilogue, 1, CUBLASLT_EPILOGUE_DEFAULT)                          \
  X(kRelu, 2, CUBLASLT_EPILOGUE_RELU)                                   \
  X(kGelu, 32, CUBLASLT_EPILOGUE_GELU)                                  \
  X(kMaxWorkspaceBytes, 1, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES)

// The value, NVIDIA's name, and the bits in one element.
#define UNCUDA_CUBLAS_DATA_TYPES(X) \
  X(0, CUDA_R_32F, 32)              \
  X(1, CUDA_R_64F, 64)              \
  X(2, CUDA_R_16F, 16)              \
  X(3, CUDA_R_8I, 8)                \
  X(4, CUDA_C_32F, 64)              \
  X(5, CUDA_C_64F, 128)             \
  X(6, CUDA_C_16F, 32)              \
  X(8, CUDA_R_8U, 8)                \
  X(10, CUDA_R_32I, 32)             \
  X(12, CUDA_R_32U, 32)             \
  X(14, CUDA_R_16BF, 16)            \
  X(28, CUDA_R_8F_E4M3, 8)          \
  X(29, CUDA_R_8F_E5M2, 8)          \
  X(30, CUDA_R_8F_UE8M0, 8)         \
  X(33, CUDA_R_4F_E2M1, 4)

#define UNCUDA_CUBLAS_COMPUTE_TYPES(X) \
  X(64, CUBLAS_COMPUTE_16F)            \
  X(65, CUBLAS_COMPUTE_16F_PEDANTIC)   \
  X(68, CUBLAS_COMPUTE_32F)            \
  X(69, CUBLAS_COMPUTE_32F_PEDANTIC)   \
  X(70, CUBLAS_COMPUTE_64F)            \
  X(71, CUBLAS_COMPUTE_64F_PEDANTIC)   \
  X(72, CUBLAS_COMPUTE_32I)            \
  X(73, CUBLAS_COMPUTE_32I_PEDANTIC)   \
  X(74, CUBLAS_COMPUTE_32F_FAST_16F)   \
  X(75, CUBLAS_COMPUTE_32F_FAST_16BF)  \
  X(77, CUBLAS_COMPUTE_32F_FAST_TF32)

#define UNCUDA_CUBLAS_STATUSES(X)       \
  X(1, CUBLAS_STATUS_NOT_INITIALIZED)   \
  X(3, CUBLAS_STATUS_ALLOC_FAILED)      \
  X(7, CUBLAS_STATUS_INVALID_VALUE)     \
  X(8, CUBLAS_STATUS_ARCH_MISMATCH)     \
  X(11, CUBLAS_STATUS_MAPPING_ERROR)    \
  X(13, CUBLAS_STATUS_EXECUTION_FAILED) \
  X(14, CUBLAS_STATUS_INTERNAL_ERROR)   \
  X(15, CUBLAS_STATUS_NOT_SUPPORTED)    \
  X(16, CUBLAS_STATUS_LICENSE_ERROR)

// clang-format off
#define UNCUDA_CUBLAS_FUNCTIONS(X)                                             \
  X(cuInit, int(unsigned))                                                     \
  X(cuDeviceGet, int(int*, int))                                               \
  X(cuDeviceGetAttribute, int(int*, int, int))                                 \
  X(cuDevicePrimaryCtxRetain, int(Handle*, int))                               \
  X(cuDevicePrimaryCtxRelease_v2, int(int))                                    \
  X(cuCtxGetCurrent, int(Handle*))                                             \
  X(cuCtxGetDevice, int(int*))                                                 \
  X(cuCtxPushCurrent_v2, int(Handle))                                          \
  X(cuCtxPopCurrent_v2, int(Handle*))                                          \
  X(cuCtxSynchronize, int())                                                   \
  X(cuMemAlloc_v2, int(Address*, std::size_t))                                 \
  X(cuMemFree_v2, int(Address))                                                \
  X(cuMemcpyHtoD_v2, int(Address, const void*, std::size_t))                   \
  X(cuMemcpyDtoH_v2, int(void*, Address, std::size_t))                         \
  X(cublasCreate_v2, int(Handle*))                                             \
  X(cublasDestroy_v2, int(Handle))                                             \
  X(cublasGetVersion_v2, int(Handle, int*))                                    \
  X(cublasGetProperty, int(int, int*))                                         \
  X(cublasSgemm_v2, int(Handle, int, int, int, int, int, const float*,         \
      const float*, int, const float*, int, const float*, float*, int))        \
  X(cublasLtCreate, int(Handle*))                                              \
  X(cublasLtDestroy, int(Handle))                                              \
  X(cublasLtGetVersion, std::size_t())                                         \
  X(cublasLtGetProperty, int(int, int*))                                       \
  X(cublasLtMatmulDescCreate, int(Handle*, int, int))                          \
  X(cublasLtMatmulDescDestroy, int(Handle))                                    \
  X(cublasLtMatmulDescSetAttribute,                                            \
      int(Handle, int, const void*, std::size_t))                              \
  X(cublasLtMatrixLayoutCreate,                                                \
      int(Handle*, int, std::uint64_t, std::uint64_t, std::int64_t))           \
  X(cublasLtMatrixLayoutDestroy, int(Handle))                                  \
  X(cublasLtMatmulPreferenceCreate, int(Handle*))                              \
  X(cublasLtMatmulPreferenceDestroy, int(Handle))                              \
  X(cublasLtMatmulPreferenceSetAttribute,                                      \
      int(Handle, int, const void*, std::size_t))                              \
  X(cublasLtMatmulAlgoGetHeuristic, int(Handle, Handle, Handle, Handle,        \
      Handle, Handle, Handle, int, Heuristic*, int*))                          \
  X(cublasLtMatmulAlgoCheck, int(Handle, Handle, Handle, Handle, Handle,       \
      Handle, const Algorithm*, Heuristic*))                                   \
  X(cublasLtMatmul, int(Handle, Handle, const void*, const void*, Handle,      \
      const void*, Handle, const void*, const void*, Handle, void*, Handle,    \
      const Algorithm*, void*, std::size_t, Handle))
// clang-format on

template <typename Signature>
struct Function {
  const char* name;
};

#define UNCUDA_CONSTANT(name, value, theirs) inline constexpr int name = value;
#define UNCUDA_FUNCTION(name, signature) \
  inline constexpr Function<signature> name{#name};
UNCUDA_CUBLAS_CONSTANTS(UNCUDA_CONSTANT)
UNCUDA_CUBLAS_FUNCTIONS(UNCUDA_FUNCTION)
#undef UNCUDA_CONSTANT
#undef UNCUDA_FUNCTION

}  // namespace uncuda::probe::cublas::abi
