// A cuBLASLt 12.4.5 that multiplies on the CPU. With STAND_IN_REAL_DESCRIPTORS
// defined, it leaves descriptors to NVIDIA's library, which needs no GPU for
// them, and must be linked to that.
#include <cublasLt.h>
#include <math.h>
#include <stdlib.h>

#include "stand_in.h"

#ifndef STAND_IN_REAL_DESCRIPTORS
#include "descriptors.h"
#endif

namespace {

constexpr uint64_t kAlgorithm = 0xa190;
constexpr uint64_t kWantedWorkspace = 4096;
constexpr uintptr_t kWorkspaceAlignment = 256;

// The words of an algorithm.
enum { kId, kWorkspace, kInputType };

template <typename Value, typename Descriptor, typename Key>
Value attribute(
    cublasStatus_t (*get)(Descriptor, Key, void*, size_t, size_t*),
    Descriptor descriptor, Key key) {
  Value value = 0;
  size_t written = 0;
  if (get(descriptor, key, &value, sizeof value, &written) != 0) {
    abort();
  }
  return value;
}

int setting(
    cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t key) {
  return attribute<int32_t>(cublasLtMatmulDescGetAttribute, operation, key);
}

// A layout, after its transposition.
struct Operand {
  Operand(cublasLtMatrixLayout_t layout, bool is_transposed) {
    const auto size = [&](cublasLtMatrixLayoutAttribute_t key) {
      return attribute<int64_t>(cublasLtMatrixLayoutGetAttribute, layout, key);
    };
    const auto height = static_cast<int>(size(CUBLASLT_MATRIX_LAYOUT_ROWS));
    const auto width = static_cast<int>(size(CUBLASLT_MATRIX_LAYOUT_COLS));
    rows = is_transposed ? width : height;
    columns = is_transposed ? height : width;
    matrix = {
        nullptr, size(CUBLASLT_MATRIX_LAYOUT_LD), is_transposed,
        attribute<int32_t>(
            cublasLtMatrixLayoutGetAttribute, layout,
            CUBLASLT_MATRIX_LAYOUT_TYPE)};
  }

  StandInMatrix at(const void* data) const {
    return {data, matrix.stride, matrix.is_transposed, matrix.type};
  }

  int rows;
  int columns;
  StandInMatrix matrix;
};

struct Problem {
  Problem(
      cublasLtMatmulDesc_t operation, cublasLtMatrixLayout_t a_layout,
      cublasLtMatrixLayout_t b_layout, cublasLtMatrixLayout_t c_layout,
      cublasLtMatrixLayout_t d_layout)
      : compute(setting(operation, CUBLASLT_MATMUL_DESC_COMPUTE_TYPE)),
        scale(setting(operation, CUBLASLT_MATMUL_DESC_SCALE_TYPE)),
        a(a_layout, setting(operation, CUBLASLT_MATMUL_DESC_TRANSA) != 0),
        b(b_layout, setting(operation, CUBLASLT_MATMUL_DESC_TRANSB) != 0),
        c(c_layout, false),
        d(d_layout, false) {}

  bool has_types(int computed, int input, int output) const {
    return compute == computed && scale == output && a.matrix.type == input &&
           b.matrix.type == input && c.matrix.type == output &&
           d.matrix.type == output;
  }

  bool is_supported() const {
    if (has_types(CUBLAS_COMPUTE_32F, CUDA_R_8F_E4M3, CUDA_R_32F)) {
      return stand_in_capability() >= 89 && a.matrix.is_transposed &&
             !b.matrix.is_transposed &&
             (a.matrix.stride | b.matrix.stride) % 16 == 0;
    }
    return has_types(CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_32F) ||
           has_types(CUBLAS_COMPUTE_16F, CUDA_R_16F, CUDA_R_16F) ||
           has_types(CUBLAS_COMPUTE_64F, CUDA_R_64F, CUDA_R_64F) ||
           has_types(CUBLAS_COMPUTE_32I, CUDA_R_8I, CUDA_R_32I);
  }

  cublasStatus_t status(
      cublasLtHandle_t handle, const cublasLtMatmulAlgo_t* algorithm) const {
    if (!stand_in_holds("lt_handle", handle, 1)) {
      return CUBLAS_STATUS_NOT_INITIALIZED;
    }
    const bool fits = a.columns == b.rows && a.rows == d.rows &&
                      b.columns == d.columns && c.rows == d.rows &&
                      c.columns == d.columns;
    if (!fits || (algorithm != nullptr &&
                  (algorithm->data[kId] != kAlgorithm ||
                   algorithm->data[kInputType] != input_type()))) {
      return CUBLAS_STATUS_INVALID_VALUE;
    }
    return is_supported() ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_SUPPORTED;
  }

  uint64_t input_type() const {
    return static_cast<uint64_t>(a.matrix.type);
  }

  int compute;
  int scale;
  Operand a, b, c, d;
};

double relu(double value) {
  return fmax(value, 0);
}

double gelu(double x) {
  return 0.5 * x * (1 + tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)));
}

}  // namespace

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  MAY_FAIL(CUBLAS_STATUS_ALLOC_FAILED)
  *handle = static_cast<cublasLtHandle_t>(stand_in_acquire("lt_handle", 1));
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  stand_in_release("lt_handle", handle);
  MAY_FAIL(CUBLAS_STATUS_INTERNAL_ERROR)
  return CUBLAS_STATUS_SUCCESS;
}

size_t cublasLtGetVersion() {
  return 120405;
}

cublasStatus_t cublasLtGetProperty(libraryPropertyType type, int* value) {
  const int minor = getenv("STAND_IN_OTHER_LT") != nullptr ? 9 : 4;
  *value = type == MAJOR_VERSION ? 12 : type == MINOR_VERSION ? minor : 5;
  return CUBLAS_STATUS_SUCCESS;
}

// It has two algorithms, of which the better needs a workspace.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
    cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
    cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
    cublasLtMatmulPreference_t preference, int requested,
    cublasLtMatmulHeuristicResult_t results[], int* count) {
  MAY_FAIL(CUBLAS_STATUS_INTERNAL_ERROR)
  const Problem problem(operation, a, b, c, d);
  if (requested <= 0) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  if (const cublasStatus_t status = problem.status(handle, nullptr)) {
    return status;
  }
  const auto limit = attribute<uint64_t>(
      cublasLtMatmulPreferenceGetAttribute, preference,
      CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES);
  const char* fault = getenv("STAND_IN_ALGORITHMS");
  const bool has_none = fault != nullptr && *fault == 'n';
  const cublasStatus_t state =
      fault != nullptr ? CUBLAS_STATUS_NOT_SUPPORTED : CUBLAS_STATUS_SUCCESS;
  const uint64_t needs[] = {kWantedWorkspace, 0};
  *count = 0;
  for (const uint64_t workspace : needs) {
    if (workspace <= limit && *count < requested && !has_none) {
      results[(*count)++] = {
          {{kAlgorithm, workspace, problem.input_type()}}, workspace, state};
    }
  }
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoCheck(
    cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
    cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
    cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
    const cublasLtMatmulAlgo_t* algorithm,
    cublasLtMatmulHeuristicResult_t* result) {
  MAY_FAIL(CUBLAS_STATUS_ARCH_MISMATCH)
  result->workspaceSize = algorithm->data[kWorkspace];
  result->state = Problem(operation, a, b, c, d).status(handle, algorithm);
  return result->state;
}

cublasStatus_t cublasLtMatmul(
    cublasLtHandle_t handle, cublasLtMatmulDesc_t operation, const void* alpha,
    const void* a_data, cublasLtMatrixLayout_t a, const void* b_data,
    cublasLtMatrixLayout_t b, const void* beta, const void* c_data,
    cublasLtMatrixLayout_t c, void* d_data, cublasLtMatrixLayout_t d,
    const cublasLtMatmulAlgo_t* algorithm, void* workspace,
    size_t workspace_bytes, cudaStream_t stream) {
  MAY_FAIL(CUBLAS_STATUS_EXECUTION_FAILED)
  const Problem it(operation, a, b, c, d);
  if (const cublasStatus_t status = it.status(handle, algorithm)) {
    return status;
  }
  const bool has_workspace =
      workspace_bytes >= algorithm->data[kWorkspace] &&
      reinterpret_cast<uintptr_t>(workspace) % kWorkspaceAlignment == 0 &&
      (workspace_bytes == 0 ||
       stand_in_holds("memory", workspace, workspace_bytes));
  const int epilogue = setting(operation, CUBLASLT_MATMUL_DESC_EPILOGUE);
  const bool is_valid =
      has_workspace &&
      stand_in_multiply(
          {it.d.rows, it.d.columns, it.a.columns,
           stand_in_read(alpha, 0, it.scale), stand_in_read(beta, 0, it.scale),
           it.a.at(a_data), it.b.at(b_data), it.c.at(c_data), it.d.at(d_data),
           epilogue == CUBLASLT_EPILOGUE_RELU   ? relu
           : epilogue == CUBLASLT_EPILOGUE_GELU ? gelu
                                                : nullptr,
           stream});
  return is_valid ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}
