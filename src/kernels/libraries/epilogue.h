// What cuBLASLt does to a product before it stores it.
#pragma once

#include <uncuda/cuda/parts/cublas/lt_types.h>

#include "kernels/libraries/matrix.h"

namespace uncuda::kernels::blas {

// A result that may be scaled for a narrow type. Each pointer may be null.
struct Quantising {
  const float* scale;
  // Raised to the largest size of a value, before that scale.
  float* largest;
};

struct Epilogue {
  bool has(int part) const {
    return (kind & part) == part;
  }
  bool has_mask() const {
    return has(CUBLASLT_EPILOGUE_RELU_AUX) || has(CUBLASLT_EPILOGUE_DRELU);
  }
  bool has_auxiliary() const {
    return has_mask() || has(CUBLASLT_EPILOGUE_GELU_AUX) ||
           has(CUBLASLT_EPILOGUE_DGELU);
  }

  void operator()(Index batch, Region column, float* values) const;

  int kind;
  Matrix bias;
  // The inputs of GELU; or the mask of ReLU, whose steps are in bits.
  Matrix auxiliary;
  Quantising of_auxiliary;
  Quantising of_result;
};

}  // namespace uncuda::kernels::blas
