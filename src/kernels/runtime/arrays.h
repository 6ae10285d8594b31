// CUDA arrays, which are plain device memory with no gaps between rows.
#pragma once

#include <uncuda/cuda/parts/arrays.h>
#include <uncuda/kernels/sampler.h>

#include <vector>

struct cudaArray {
  cudaChannelFormatDesc format;
  // As it was asked for, with 0 for an axis that it lacks.
  cudaExtent extent;
  unsigned flags;
  uncuda::kernels::Image image;
};

struct cudaMipmappedArray {
  std::vector<cudaArray> levels;
};

namespace uncuda::kernels {

struct Format {
  // Throws if no texture can have it.
  explicit Format(const cudaChannelFormatDesc& given);

  int texel_bytes() const {
    return channels * channel_bytes;
  }

  int channels;
  int channel_bytes;
  bool is_float;
  bool is_signed;
  // Whether it is read as a fraction, whatever a texture's read mode.
  bool is_normalised;
};

// These throw for what has not been made, or has been freed.
const cudaArray& array_of(cudaArray_const_t array);
const cudaMipmappedArray& mipmap_of(cudaMipmappedArray_const_t mipmap);

// The same copy, between pointers and in bytes. Throws if it leaves an array.
cudaMemcpy3DParms without_arrays(cudaMemcpy3DParms copy);

}  // namespace uncuda::kernels
