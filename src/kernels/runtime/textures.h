// All that is known of a texture or surface object.
#pragma once

#include <uncuda/cuda/parts/textures.h>

#include <optional>
#include <vector>

#include "kernels/runtime/arrays.h"

namespace uncuda::kernels {

struct Texture : Sampler {
  Format format;
  std::vector<Image> levels;
  // `given`, with what does not apply to this resource replaced.
  cudaTextureDesc how;
  cudaTextureDesc given;
  cudaResourceDesc resource;
  std::optional<cudaResourceViewDesc> view;
};

}  // namespace uncuda::kernels
