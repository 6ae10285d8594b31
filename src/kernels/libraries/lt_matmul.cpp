// cuBLASLt's products and transforms, as Products.
#include <algorithm>

#include "kernels/libraries/epilogue.h"
#include "kernels/libraries/lt_descriptors.h"
#include "kernels/libraries/routines.h"
#include "kernels/runtime/calls.h"

namespace uncuda::kernels::blas {
namespace {

using Layout = const cublasLtMatrixLayoutOpaque_t*;

struct Described {
  const void* data;
  Layout layout;
};

Index batches_in(Layout layout) {
  return attribute<int>(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT);
}

Matrix matrix_of(Described given, Operation op = CUBLAS_OP_N) {
  const auto number = [&](int name) {
    return attribute<Index>(given.layout, name);
  };
  Operand operand(
      given.data,
      attribute<cudaDataType>(given.layout, CUBLASLT_MATRIX_LAYOUT_TYPE),
      number(CUBLASLT_MATRIX_LAYOUT_LD),
      number(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET));
  operand.is_indirect = number(CUBLASLT_MATRIX_LAYOUT_BATCH_MODE) ==
                        CUBLASLT_BATCH_MODE_POINTER_ARRAY;
  const bool is_by_rows =
      number(CUBLASLT_MATRIX_LAYOUT_ORDER) == CUBLASLT_ORDER_ROW;
  return operand
      .matrix(
          number(CUBLASLT_MATRIX_LAYOUT_ROWS),
          number(CUBLASLT_MATRIX_LAYOUT_COLS),
          is_by_rows ? CUBLAS_OP_T : CUBLAS_OP_N)
      .after(op);
}

Status not_supported(const char* feature, const char* advice) {
  tell_unsupported(feature, advice);
  return CUBLAS_STATUS_NOT_SUPPORTED;
}

// The last is the result's.
Status check_layouts(std::initializer_list<Layout> layouts) {
  if (std::ranges::count(layouts, nullptr) != 0) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  for (const Layout layout : layouts) {
    if (layout->data[CUBLASLT_MATRIX_LAYOUT_ORDER] > CUBLASLT_ORDER_ROW ||
        layout->data[CUBLASLT_MATRIX_LAYOUT_PLANE_OFFSET] != 0) {
      return not_supported(
          "cuBLASLt's tiled or planar layout",
          "use CUBLASLT_ORDER_COL or CUBLASLT_ORDER_ROW, with no plane offset");
    }
    if (batches_in(layout) != batches_in(*std::rbegin(layouts))) {
      return CUBLAS_STATUS_INVALID_VALUE;
    }
  }
  return CUBLAS_STATUS_SUCCESS;
}

bool have_one_size(const Matrix& one, const Matrix& other) {
  return one.rows == other.rows && one.columns == other.columns;
}

bool is_fp8(cudaDataType type) {
  return type == CUDA_R_8F_E4M3 || type == CUDA_R_8F_E5M2;
}

// Alpha or beta. A vector has a value for each row.
Matrix factor_of(
    const void* given, cudaDataType type, int mode, bool is_alpha) {
  if (mode == CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_ZERO &&
      !is_alpha) {
    return Matrix::constant(0);
  }
  if (given == nullptr || mode == CUBLASLT_POINTER_MODE_HOST ||
      (mode == CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST &&
       !is_alpha)) {
    return Matrix::constant(given, type);
  }
  return {given, type, 0, 0, mode == CUBLASLT_POINTER_MODE_DEVICE ? 0 : 1};
}

class Matmul {
 public:
  Matmul(
      cublasLtMatmulDesc_t how, Described a, Described b, Described c,
      Described d)
      : how_(how),
        status_(check_layouts({a.layout, b.layout, c.layout, d.layout})) {
    if (how == nullptr) {
      status_ = CUBLAS_STATUS_INVALID_VALUE;
    } else if (status_ == CUBLAS_STATUS_SUCCESS) {
      a_ = matrix_of(a, get<Operation>(CUBLASLT_MATMUL_DESC_TRANSA));
      b_ = matrix_of(b, get<Operation>(CUBLASLT_MATMUL_DESC_TRANSB));
      c_ = matrix_of(c, get<Operation>(CUBLASLT_MATMUL_DESC_TRANSC));
      d_ = matrix_of(d);
      batches_ = batches_in(d.layout);
      status_ = check();
    }
  }

  Status status() const {
    return status_;
  }

  Status run(const void* alpha, const void* beta, cudaStream_t stream) const {
    const Epilogue finish = epilogue();
    const bool sums_result = finish.has(CUBLASLT_EPILOGUE_DRELU_BGRAD) ||
                             finish.has(CUBLASLT_EPILOGUE_DGELU_BGRAD);
    const bool sums_a = finish.has(CUBLASLT_EPILOGUE_BGRADA);
    const bool sums_b = finish.has(CUBLASLT_EPILOGUE_BGRADB);
    const bool sums = sums_result || sums_a || sums_b;
    if (((sums || finish.has(CUBLASLT_EPILOGUE_BIAS)) && !finish.bias.data) ||
        (finish.has_auxiliary() && !finish.auxiliary.data)) {
      return CUBLAS_STATUS_INVALID_VALUE;
    }
    const Matrix zero = Matrix::constant(0);
    const Matrix one = Matrix::constant(1);
    std::vector<Product> steps;
    for (float* largest :
         {finish.of_auxiliary.largest, finish.of_result.largest}) {
      if (largest != nullptr) {
        steps.push_back({zero, {}, {}, zero, {}, {largest, CUDA_R_32F, 1, 1}});
      }
    }
    steps.push_back(product(alpha, beta, finish));
    if (sums) {
      const Matrix summed = sums_result ? d_ : sums_a ? a_ : b_.transposed();
      steps.push_back(
          {one,
           summed,
           one.sized(summed.columns, 1),
           zero,
           {},
           finish.bias.sized(summed.rows, 1),
           batches_});
    }
    const cublasContext context{.Stream = stream};
    Status status = CUBLAS_STATUS_SUCCESS;
    for (const Product& step : steps) {
      if (status == CUBLAS_STATUS_SUCCESS) {
        status = Call(&context, "cublasLtMatmul").run(step);
      }
    }
    return status;
  }

 private:
  template <typename T>
  T get(int name) const {
    return attribute<T>(how_, name);
  }

  cudaDataType scale() const {
    return get<cudaDataType>(CUBLASLT_MATMUL_DESC_SCALE_TYPE);
  }

  cudaDataType type_or(int name, cudaDataType otherwise) const {
    return get<int>(name) == -1 ? otherwise : get<cudaDataType>(name);
  }

  bool has_known_types() const {
    const cudaDataType usual = scale_type(
        get<cublasComputeType_t>(CUBLASLT_MATMUL_DESC_COMPUTE_TYPE), d_.type);
    if (is_fp8(a_.type) && is_fp8(b_.type)) {
      return usual == CUDA_R_32F && scale() == usual &&
             can_multiply(usual, c_.type, c_.type) &&
             (d_.type == c_.type || is_fp8(d_.type));
    }
    const bool is_rescaled = usual == CUDA_R_32I && scale() == CUDA_R_32F &&
                             a_.type == CUDA_R_8I && d_.type == CUDA_R_8I;
    return a_.type == b_.type && c_.type == d_.type &&
           (is_rescaled ||
            (scale() == usual && can_multiply(usual, a_.type, d_.type)));
  }

  Status check() const {
    const Epilogue finish = epilogue();
    const Matrix& auxiliary = finish.auxiliary;
    const Index unit = finish.has_mask() ? 128 : 8;
    if (!a_.is_valid || !b_.is_valid || !c_.is_valid || !d_.is_valid ||
        a_.columns != b_.rows || !have_one_size(c_, d_) || a_.rows != d_.rows ||
        b_.columns != d_.columns ||
        get<unsigned>(CUBLASLT_MATMUL_DESC_POINTER_MODE) >
            CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST ||
        (finish.has_auxiliary() && (auxiliary.column_step < d_.rows ||
                                    auxiliary.column_step % unit != 0 ||
                                    auxiliary.batch_step % unit != 0))) {
      return CUBLAS_STATUS_INVALID_VALUE;
    }
    for (int name = CUBLASLT_MATMUL_DESC_A_SCALE_MODE;
         name <= CUBLASLT_MATMUL_DESC_D_OUT_SCALE_MODE; ++name) {
      if (how_->data[name] != 0) {
        return not_supported(
            "cuBLASLt's scaling by blocks or vectors",
            "give each matrix one scale, or multiply in bfloat16");
      }
    }
    const bool is_in_floats = scale() == CUDA_R_32F || scale() == CUDA_R_16F;
    if (has_known_types() && !is_in_floats && needs_finishing(finish)) {
      return not_supported(
          "cuBLASLt's epilogue on doubles, complex numbers or 32-bit integers",
          "apply it in a kernel of your own");
    }
    return has_known_types() && size_of(finish.bias.type) != 0 &&
                   size_of(auxiliary.type) != 0
               ? CUBLAS_STATUS_SUCCESS
               : CUBLAS_STATUS_NOT_SUPPORTED;
  }

  static bool needs_finishing(const Epilogue& finish) {
    constexpr int kOtherSteps = CUBLASLT_EPILOGUE_DEFAULT |
                                CUBLASLT_EPILOGUE_BGRADA |
                                CUBLASLT_EPILOGUE_BGRADB;
    return (finish.kind & ~kOtherSteps) != 0 || finish.of_result.scale ||
           finish.of_result.largest;
  }

  Epilogue epilogue() const {
    const cudaDataType bias_type = d_.type == CUDA_R_8I ? CUDA_R_32F
                                   : is_fp8(a_.type) && c_.type != CUDA_R_16F
                                       ? CUDA_R_16BF
                                       : c_.type;
    return {
        get<int>(CUBLASLT_MATMUL_DESC_EPILOGUE),
        {get<void*>(CUBLASLT_MATMUL_DESC_BIAS_POINTER),
         type_or(CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, bias_type), 0, 0, 1, 0,
         get<Index>(CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE)},
        {get<void*>(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER),
         type_or(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE, c_.type), 0, 0, 1,
         get<Index>(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD),
         get<Index>(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE)},
        {get<float*>(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_POINTER),
         get<float*>(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_AMAX_POINTER)},
        {get<float*>(CUBLASLT_MATMUL_DESC_D_SCALE_POINTER),
         get<float*>(CUBLASLT_MATMUL_DESC_AMAX_D_POINTER)}};
  }

  Product product(
      const void* alpha, const void* beta, const Epilogue& finish) const {
    const int mode = get<int>(CUBLASLT_MATMUL_DESC_POINTER_MODE);
    Product all{
        factor_of(alpha, scale(), mode, true),
        a_,
        b_,
        factor_of(beta, scale(), mode, false),
        c_,
        d_,
        batches_,
        scale()};
    all.alpha.batch_step =
        get<Index>(CUBLASLT_MATMUL_DESC_ALPHA_VECTOR_BATCH_STRIDE);
    all.scales = {
        get<float*>(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER),
        get<float*>(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER),
        get<float*>(CUBLASLT_MATMUL_DESC_C_SCALE_POINTER)};
    if (const auto fill = get<cublasFillMode_t>(CUBLASLT_MATMUL_DESC_FILL_MODE);
        fill != CUBLAS_FILL_MODE_FULL) {
      all.d = d_.with({kTriangular, fill});
    }
    if (needs_finishing(finish)) {
      all.finish = finish;
      all.pointers = {finish.bias.data, finish.auxiliary.data};
    }
    return all;
  }

  cublasLtMatmulDesc_t how_;
  Status status_;
  Matrix a_, b_, c_, d_;
  Index batches_ = 0;
};

}  // namespace
}  // namespace uncuda::kernels::blas

using namespace uncuda::kernels::blas;

cublasStatus_t cublasLtMatmul(
    cublasLtHandle_t handle, cublasLtMatmulDesc_t how, const void* alpha,
    const void* a, cublasLtMatrixLayout_t a_layout, const void* b,
    cublasLtMatrixLayout_t b_layout, const void* beta, const void* c,
    cublasLtMatrixLayout_t c_layout, void* d, cublasLtMatrixLayout_t d_layout,
    const cublasLtMatmulAlgo_t* /*algorithm*/, void* /*workspace*/,
    size_t /*workspace_bytes*/, cudaStream_t stream) {
  if (handle == nullptr) {
    return CUBLAS_STATUS_NOT_INITIALIZED;
  }
  const Matmul matmul(
      how, {a, a_layout}, {b, b_layout}, {c, c_layout ? c_layout : d_layout},
      {d, d_layout});
  return matmul.status() == CUBLAS_STATUS_SUCCESS
             ? matmul.run(alpha, beta, stream)
             : matmul.status();
}

cublasStatus_t cublasLtMatmulAlgoCheck(
    cublasLtHandle_t handle, cublasLtMatmulDesc_t how, cublasLtMatrixLayout_t a,
    cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t c,
    cublasLtMatrixLayout_t d, const cublasLtMatmulAlgo_t* /*algorithm*/,
    cublasLtMatmulHeuristicResult_t* result) {
  if (handle == nullptr || result == nullptr) {
    return handle ? CUBLAS_STATUS_INVALID_VALUE : CUBLAS_STATUS_NOT_INITIALIZED;
  }
  const Matmul matmul(how, {{}, a}, {{}, b}, {{}, c ? c : d}, {{}, d});
  *result = {{}, 0, matmul.status(), 1, {}};
  return result->state;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t handle, cublasLtMatmulDesc_t how, cublasLtMatrixLayout_t a,
    cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t c,
    cublasLtMatrixLayout_t d, cublasLtMatmulPreference_t /*preference*/,
    int wanted, cublasLtMatmulHeuristicResult_t* results, int* found) {
  if (wanted <= 0 || found == nullptr) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  const Status status =
      cublasLtMatmulAlgoCheck(handle, how, a, b, c, d, nullptr, results);
  *found = status == CUBLAS_STATUS_SUCCESS ? 1 : 0;
  return status;
}

cublasStatus_t cublasLtMatrixTransform(
    cublasLtHandle_t handle, cublasLtMatrixTransformDesc_t how,
    const void* alpha, const void* a, cublasLtMatrixLayout_t a_layout,
    const void* beta, const void* b, cublasLtMatrixLayout_t b_layout, void* c,
    cublasLtMatrixLayout_t c_layout, cudaStream_t stream) {
  if (handle == nullptr || how == nullptr) {
    return handle ? CUBLAS_STATUS_INVALID_VALUE : CUBLAS_STATUS_NOT_INITIALIZED;
  }
  // Either term may be left out.
  const Status status = check_layouts(
      {a_layout ? a_layout : c_layout, b_layout ? b_layout : c_layout,
       c_layout});
  if (status != CUBLAS_STATUS_SUCCESS) {
    return status;
  }
  const auto scale =
      attribute<cudaDataType>(how, CUBLASLT_MATRIX_TRANSFORM_DESC_SCALE_TYPE);
  const int mode =
      attribute<int>(how, CUBLASLT_MATRIX_TRANSFORM_DESC_POINTER_MODE);
  const Matrix out = matrix_of({c, c_layout});
  Product sum{Matrix::constant(0),  out,  {}, Matrix::constant(0), out, out,
              batches_in(c_layout), scale};
  if (a_layout != nullptr) {
    sum.alpha = factor_of(alpha, scale, mode, true);
    sum.a = matrix_of(
        {a, a_layout},
        attribute<Operation>(how, CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSA));
  }
  if (b_layout != nullptr) {
    sum.beta = factor_of(beta, scale, mode, false);
    sum.c = matrix_of(
        {b, b_layout},
        attribute<Operation>(how, CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSB));
  }
  for (const cudaDataType type : {scale, sum.a.type, sum.c.type, out.type}) {
    if (size_of(type) == 0 || is_complex(type) != is_complex(scale)) {
      return CUBLAS_STATUS_NOT_SUPPORTED;
    }
  }
  sum.d.is_valid &= have_one_size(sum.a, out) && have_one_size(sum.c, out);
  const cublasContext context{.Stream = stream};
  return Call(&context, "cublasLtMatrixTransform").run(sum);
}
