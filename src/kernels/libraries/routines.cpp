// Each product of cuBLAS, as a Product.
#include "kernels/libraries/routines.h"

#include <algorithm>
#include <memory>

namespace uncuda::kernels::blas {
namespace {

// For a routine that takes no increment of 0.
Matrix strict_vector(const Operand& given, Index count) {
  Matrix vector = given.vector(count);
  vector.is_valid &= given.step != 0;
  return vector;
}

Matrix mirror_of(const Matrix& matrix, Structure structure) {
  return matrix.transposed().conjugated(structure.shape == kHermitian);
}

// The square matrix of a routine that takes a side.
Matrix square(
    const Operand& given, Structure structure, cublasSideMode_t side, Index m,
    Index n) {
  const Index size = side == CUBLAS_SIDE_LEFT ? m : n;
  Matrix matrix = given.matrix(size, size).with(structure);
  matrix.is_valid &= static_cast<unsigned>(side) <= CUBLAS_SIDE_RIGHT;
  return matrix;
}

}  // namespace

Matrix Operand::matrix(Index rows, Index columns, Operation operation) const {
  if (operation != CUBLAS_OP_N) {
    std::swap(rows, columns);
  }
  const Matrix stored{
      data, type,       0,           0,     1,
      step, batch_step, is_indirect, false, step >= std::max<Index>(rows, 1)};
  return stored.sized(rows, columns).after(operation);
}

Matrix Operand::vector(Index count) const {
  Matrix column{data, type, 0, 0, step, 0, batch_step, is_indirect};
  column.first_element = step < 0 && count > 0 ? (1 - count) * step : 0;
  return column.sized(count, 1);
}

Structure triangle(cublasFillMode_t fill, cublasDiagType_t diagonal) {
  const bool is_known = static_cast<unsigned>(diagonal) <= CUBLAS_DIAG_UNIT;
  return {
      diagonal == CUBLAS_DIAG_UNIT ? kUnitTriangular : kTriangular,
      is_known ? fill : CUBLAS_FILL_MODE_FULL};
}

cudaDataType scale_type(cublasComputeType_t compute, cudaDataType result) {
  switch (compute) {
    case CUBLAS_COMPUTE_16F:
    case CUBLAS_COMPUTE_16F_PEDANTIC:
      return CUDA_R_16F;
    case CUBLAS_COMPUTE_32I:
    case CUBLAS_COMPUTE_32I_PEDANTIC:
      return CUDA_R_32I;
    case CUBLAS_COMPUTE_32F:
    case CUBLAS_COMPUTE_32F_PEDANTIC:
    case CUBLAS_COMPUTE_32F_FAST_16F:
    case CUBLAS_COMPUTE_32F_FAST_16BF:
    case CUBLAS_COMPUTE_32F_FAST_TF32:
    case CUBLAS_COMPUTE_32F_EMULATED_16BFX9:
      return is_complex(result) ? CUDA_C_32F : CUDA_R_32F;
    case CUBLAS_COMPUTE_64F:
    case CUBLAS_COMPUTE_64F_PEDANTIC:
    case CUBLAS_COMPUTE_64F_EMULATED_FIXEDPOINT:
      return is_complex(result) ? CUDA_C_64F : CUDA_R_64F;
  }
  // No product takes this.
  return CUDA_R_8U;
}

bool can_multiply(cudaDataType scale, cudaDataType input, cudaDataType result) {
  const bool is_narrow = input == CUDA_R_16F || input == CUDA_R_16BF;
  switch (scale) {
    case CUDA_R_32F:
      return result == CUDA_R_32F
                 ? is_narrow || input == result || input == CUDA_R_8I
                 : is_narrow && input == result;
    case CUDA_R_32I:
      return input == CUDA_R_8I && result == scale;
    default:
      return size_of(scale) != 0 && input == scale && result == scale;
  }
}

bool Call::has_host_pointers() const {
  return handle_ != nullptr && handle_->PointerMode == CUBLAS_POINTER_MODE_HOST;
}

Matrix Call::scalar(In given) const {
  return has_host_pointers() || given.data == nullptr
             ? Matrix::constant(given.data, given.type)
             : Matrix{given.data, given.type};
}

Status Call::run(bool is_valid, Job job) const {
  return handle_ == nullptr ? CUBLAS_STATUS_NOT_INITIALIZED
         : !is_valid        ? CUBLAS_STATUS_INVALID_VALUE
         : submit_job(handle_->Stream, std::move(job))
             ? CUBLAS_STATUS_SUCCESS
             : CUBLAS_STATUS_EXECUTION_FAILED;
}

Status Call::run(const Product& product) const {
  return run(product.is_valid(), product.job(name_));
}

Status Call::gemv(
    Operation op, Index m, Index n, In alpha, In a, In x, In beta, In y,
    Index count) const {
  const Matrix matrix = a.matrix(m, n).after(op);
  // Unlike gemm, it leaves the result as it is if there is nothing to add up.
  const Matrix out = strict_vector(y, n * m == 0 ? 0 : matrix.rows);
  return run(
      {scalar(alpha), matrix, strict_vector(x, matrix.columns), scalar(beta),
       out, out, count, alpha.type});
}

Status Call::gemm(
    Operation op_a, Operation op_b, Index m, Index n, Index k, In alpha, In a,
    In b, In beta, In c, Index count) const {
  if (a.type != b.type || !can_multiply(alpha.type, a.type, c.type)) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  const Matrix out = c.matrix(m, n);
  return run(
      {scalar(alpha), a.matrix(m, k, op_a), b.matrix(k, n, op_b), scalar(beta),
       out, out, count, alpha.type});
}

Status Call::ger(
    bool conjugates, Index m, Index n, In alpha, In x, In y, In a) const {
  const Matrix out = a.matrix(m, n);
  return run(
      {scalar(alpha), strict_vector(x, m),
       strict_vector(y, n).transposed().conjugated(conjugates),
       Matrix::constant(1), out, out});
}

Status Call::geam(
    Operation op_a, Operation op_b, Index m, Index n, In alpha, In a, In beta,
    In b, In c) const {
  const auto is_safe = [&](In input, Operation op) {
    return input.data != c.data || (op == CUBLAS_OP_N && input.step == c.step);
  };
  Matrix out = c.matrix(m, n);
  out.is_valid &= is_safe(a, op_a) && is_safe(b, op_b);
  return run(
      {scalar(alpha),
       a.matrix(m, n, op_a),
       {},
       scalar(beta),
       b.matrix(m, n, op_b),
       out});
}

Status Call::dgmm(
    cublasSideMode_t side, Index m, Index n, In a, In x, In c) const {
  Matrix factors =
      side == CUBLAS_SIDE_LEFT ? x.vector(m) : x.vector(n).transposed();
  factors.is_valid &= static_cast<unsigned>(side) <= CUBLAS_SIDE_RIGHT;
  return run(
      {factors, a.matrix(m, n), {}, Matrix::constant(0), {}, c.matrix(m, n)});
}

Status Call::symv(
    Structure structure, Index n, In alpha, In a, In x, In beta, In y) const {
  const Matrix out = strict_vector(y, n);
  return run(
      {scalar(alpha), a.matrix(n, n).with(structure), strict_vector(x, n),
       scalar(beta), out, out});
}

Status Call::symm(
    Structure structure, cublasSideMode_t side, Index m, Index n, In alpha,
    In a, In b, In beta, In c) const {
  const bool is_left = side == CUBLAS_SIDE_LEFT;
  const Matrix mirrored = square(a, structure, side, m, n);
  const Matrix general = b.matrix(m, n);
  const Matrix out = c.matrix(m, n);
  return run(
      {scalar(alpha), is_left ? mirrored : general,
       is_left ? general : mirrored, scalar(beta), out, out});
}

Status Call::update(bool is_twofold, const Product& product) const {
  const Status status = run(product);
  if (!is_twofold || !product.b || status != CUBLAS_STATUS_SUCCESS) {
    return status;
  }
  const Structure structure = product.d.structure;
  return run(
      {mirror_of(product.alpha, structure), mirror_of(*product.b, structure),
       mirror_of(product.a, structure), Matrix::constant(1), product.c,
       product.d});
}

Status Call::syr(
    Structure structure, bool is_twofold, Index n, In alpha, In x, In y,
    In a) const {
  const Matrix out = a.matrix(n, n).with(structure);
  return update(
      is_twofold, {scalar(alpha), strict_vector(x, n),
                   mirror_of(strict_vector(y, n), structure),
                   Matrix::constant(1), out, out});
}

Status Call::syrk(
    Structure structure, bool is_twofold, Operation op, Index n, Index k,
    In alpha, In a, In b, In beta, In c) const {
  Matrix out = c.matrix(n, n).with(structure);
  out.is_valid &=
      !is_complex(c.type) ||
      op != (structure.shape == kHermitian ? CUBLAS_OP_T : CUBLAS_OP_C);
  return update(
      is_twofold,
      {scalar(alpha), a.matrix(n, k, op),
       mirror_of(b.matrix(n, k, op), structure), scalar(beta), out, out});
}

// The general factor may be the result too, so a copy of it is multiplied.
Status Call::multiply_copy(Product product, bool is_left) const {
  if (!product.b || !product.is_valid()) {
    return run(product);
  }
  Matrix& general = is_left ? *product.b : product.a;
  const Matrix original = general;
  general =
      Operand(nullptr, original.type, std::max<Index>(original.rows, 1), 0)
          .matrix(original.rows, original.columns);
  general.owner = std::make_shared<std::vector<std::byte>>(
      original.rows * original.columns * size_of(original.type));
  general.data = general.owner->data();
  const Status status = run(
      {Matrix::constant(1), original, {}, Matrix::constant(0), {}, general});
  return status == CUBLAS_STATUS_SUCCESS ? run(product) : status;
}

Status Call::trmv(
    Structure structure, Operation op, Index n, In a, In x) const {
  const Matrix out = strict_vector(x, n);
  return multiply_copy(
      {Matrix::constant(1), a.matrix(n, n).with(structure).after(op), out,
       Matrix::constant(0), out, out},
      true);
}

Status Call::trmm(
    Structure structure, cublasSideMode_t side, Operation op, Index m, Index n,
    In alpha, In a, In b, In c) const {
  const bool is_left = side == CUBLAS_SIDE_LEFT;
  const Matrix triangular = square(a, structure, side, m, n).after(op);
  const Matrix general = b.matrix(m, n);
  return multiply_copy(
      {scalar(alpha),
       is_left ? triangular : general,
       is_left ? general : triangular,
       Matrix::constant(0),
       {},
       c.matrix(m, n)},
      is_left);
}

Status Call::trsv(
    Structure structure, Operation op, Index n, In a, In x) const {
  return solve(
      Matrix::constant(1), a.matrix(n, n).with(structure).after(op),
      strict_vector(x, n), 1);
}

Status Call::trsm(
    Structure structure, cublasSideMode_t side, Operation op, Index m, Index n,
    In alpha, In a, In b, Index count) const {
  const Matrix triangular = square(a, structure, side, m, n).after(op);
  const Matrix general = b.matrix(m, n);
  return side == CUBLAS_SIDE_LEFT
             ? solve(scalar(alpha), triangular, general, count)
             : solve(
                   scalar(alpha), triangular.transposed(), general.transposed(),
                   count);
}

}  // namespace uncuda::kernels::blas
