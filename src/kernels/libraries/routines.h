// What cuBLAS's routines do, whatever their types. The table in
// parts/cublas/routines.h says which routine is which call.
#pragma once

#include <uncuda/cuda/parts/cublas/functions.h>

#include "kernels/libraries/matrix.h"
#include "kernels/libraries/product.h"

struct cublasContext {
#define UNCUDA_FIELD(name, T) T name{};
  UNCUDA_CUBLAS_SETTINGS(UNCUDA_FIELD)
#undef UNCUDA_FIELD
};

namespace uncuda::kernels::blas {

using Status = cublasStatus_t;
using Operation = cublasOperation_t;

template <typename T>
constexpr cudaDataType kNamedType =
    std::is_same_v<T, __half>            ? CUDA_R_16F
    : std::is_same_v<T, __nv_bfloat16>   ? CUDA_R_16BF
    : std::is_same_v<T, float>           ? CUDA_R_32F
    : std::is_same_v<T, double>          ? CUDA_R_64F
    : std::is_same_v<T, cuComplex>       ? CUDA_C_32F
    : std::is_same_v<T, cuDoubleComplex> ? CUDA_C_64F
    : std::is_same_v<T, int>             ? CUDA_R_32I
                                         : CUDA_R_64I;

// A scalar, a vector or a matrix as a routine is given it. `step` is the
// increment or the leading dimension.
struct Operand {
  Operand(const void* data, cudaDataType type, Index step = 0, Index batch = 0)
      : data(data), type(type), step(step), batch_step(batch) {}
  Operand(const void* const* batch, cudaDataType type, Index step)
      : data(static_cast<const void*>(batch)),
        type(type),
        step(step),
        is_indirect(true) {}
  template <typename T>
    requires(!std::is_pointer_v<T>)
  Operand(const T* data, Index step = 0, Index batch = 0)
      : Operand(data, kNamedType<T>, step, batch) {}
  template <typename T>
  Operand(T* const* batch, Index step)
      : Operand(
            reinterpret_cast<const void* const*>(batch),
            kNamedType<std::remove_const_t<T>>, step) {}

  // Of this size once `operation` is applied.
  Matrix matrix(Index rows, Index columns, Operation = CUBLAS_OP_N) const;
  // One column. It starts from its far end if the step is negative.
  Matrix vector(Index count) const;

  const void* data;
  cudaDataType type;
  Index step;
  Index batch_step = 0;
  bool is_indirect = false;
};

enum Measure { kNorm, kSum, kLargest, kSmallest };

Structure triangle(cublasFillMode_t fill, cublasDiagType_t diagonal);
// The type of alpha and beta.
cudaDataType scale_type(cublasComputeType_t compute, cudaDataType result);
// Whether cuBLAS multiplies matrices of these types.
bool can_multiply(cudaDataType scale, cudaDataType input, cudaDataType result);

Status copy_columns(
    Index rows, Index columns, Index size, const void* from, Index from_step,
    void* to, Index to_step, cudaStream_t stream);

class Call {
 public:
  using In = const Operand&;

  Call(const cublasContext* handle, const char* name)
      : handle_(handle), name_(name) {}

  // In vectors.cpp.
  Status scal(Index n, In alpha, In x) const;
  Status axpy(Index n, In alpha, In x, In y) const;
  Status copy(Index n, In x, In y) const;
  Status swap(Index n, In x, In y) const;
  Status rot(Index n, In x, In y, In cosine, In sine) const;
  Status dot(bool conjugates, Index n, In x, In y, In result) const;
  Status measure(Measure kind, Index n, In x, In result) const;

  // In routines.cpp. With `is_twofold`, the mirror image is added too.
  Status gemv(
      Operation, Index m, Index n, In alpha, In a, In x, In beta, In y,
      Index count) const;
  Status gemm(
      Operation, Operation, Index m, Index n, Index k, In alpha, In a, In b,
      In beta, In c, Index count) const;
  Status ger(
      bool conjugates, Index m, Index n, In alpha, In x, In y, In a) const;
  Status geam(
      Operation, Operation, Index m, Index n, In alpha, In a, In beta, In b,
      In c) const;
  Status dgmm(cublasSideMode_t, Index m, Index n, In a, In x, In c) const;
  Status symv(Structure, Index n, In alpha, In a, In x, In beta, In y) const;
  Status symm(
      Structure, cublasSideMode_t, Index m, Index n, In alpha, In a, In b,
      In beta, In c) const;
  Status syr(
      Structure, bool is_twofold, Index n, In alpha, In x, In y, In a) const;
  Status syrk(
      Structure, bool is_twofold, Operation, Index n, Index k, In alpha, In a,
      In b, In beta, In c) const;
  Status trmv(Structure, Operation, Index n, In a, In x) const;
  Status trmm(
      Structure, cublasSideMode_t, Operation, Index m, Index n, In alpha, In a,
      In b, In c) const;
  Status trsv(Structure, Operation, Index n, In a, In x) const;
  Status trsm(
      Structure, cublasSideMode_t, Operation, Index m, Index n, In alpha, In a,
      In b, Index count) const;

  // In solving.cpp.
  Status getrf(Index n, In a, int* pivots, int* info, Index count) const;
  Status getrs(
      Operation, Index n, Index columns, In a, const int* pivots, In b,
      int* info, Index count) const;
  Status invert(
      bool is_factored, Index n, In a, const int* pivots, In c, int* info,
      Index count) const;

  Status run(const Product& product) const;

 private:
  bool has_host_pointers() const;
  // A host's scalar is read now, and a device's when the work runs.
  Matrix scalar(In given) const;
  Matrix result(In given) const;
  Status run(bool is_valid, Job job) const;
  // `move` gets the elements of x and of y as they are stored.
  using Move = void (*)(std::byte* x, std::byte* y, Index bytes);
  Status move_bytes(Index n, In x, In y, Move move) const;
  Status update(bool is_twofold, const Product& product) const;
  Status multiply_copy(Product product, bool is_left) const;
  Status solve(
      const Matrix& alpha, const Matrix& a, const Matrix& b, Index count) const;

  const cublasContext* handle_;
  const char* name_;
};

}  // namespace uncuda::kernels::blas
