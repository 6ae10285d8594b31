// Reads the attributes of cuBLASLt's descriptors.
#pragma once

#include <uncuda/cuda/parts/cublas/lt_functions.h>

#include <cstring>

namespace uncuda::kernels::blas {

// `T` has the attribute's size.
template <typename T, typename Descriptor>
T attribute(const Descriptor* descriptor, int number) {
  T value;
  std::memcpy(
      static_cast<void*>(&value), &descriptor->data[number], sizeof value);
  return value;
}

}  // namespace uncuda::kernels::blas
