// Reads and writes of surface objects, in which x counts bytes.
#pragma once

#include <uncuda/kernels/engine.h>
#include <uncuda/kernels/sampler.h>

#include "surface_types.h"

namespace uncuda::kernels {

// Null for a place outside that the mode passes over.
template <typename T>
T* on_surface(
    cudaSurfaceObject_t surface, int x, int y, int z,
    cudaSurfaceBoundaryMode mode) {
  const Image& it = reinterpret_cast<const Sampler*>(surface)->image;
  const auto clamped = [](int place, int last) {
    return place < 0 ? 0 : place > last ? last : place;
  };
  const int byte = clamped(x, int(it.sizes[0] * it.steps[0] - sizeof(T)));
  const int row = clamped(y, it.sizes[1] - 1);
  const int slice = clamped(z, it.sizes[2] - 1);
  const bool is_inside = (byte == x) & (row == y) & (slice == z);
  if (x % int(sizeof(T)) != 0) {
    fault(
        "a surface's x counts bytes, and is not a multiple of the type's size");
  }
  if (!is_inside && mode == cudaBoundaryModeTrap) {
    fault("a place outside a surface");
  }
  return is_inside || mode == cudaBoundaryModeClamp
             ? reinterpret_cast<T*>(
                   it.data + byte + row * it.steps[1] + slice * it.steps[2])
             : nullptr;
}

}  // namespace uncuda::kernels

#define UNCUDA_PLACE(...)                   \
  cudaSurfaceObject_t surface, __VA_ARGS__, \
      cudaSurfaceBoundaryMode mode = cudaBoundaryModeTrap
#define UNCUDA_SURFACE(name, row, slice, ...)                               \
  template <typename T>                                                     \
  void name##read(T* to, UNCUDA_PLACE(__VA_ARGS__)) {                       \
    const T* it =                                                           \
        uncuda::kernels::on_surface<T>(surface, x, row, slice, mode);       \
    *to = it != nullptr ? *it : T{};                                        \
  }                                                                         \
  template <typename T>                                                     \
  T name##read(UNCUDA_PLACE(__VA_ARGS__)) {                                 \
    const T* it =                                                           \
        uncuda::kernels::on_surface<T>(surface, x, row, slice, mode);       \
    return it != nullptr ? *it : T{};                                       \
  }                                                                         \
  template <typename T>                                                     \
  void name##write(T value, UNCUDA_PLACE(__VA_ARGS__)) {                    \
    if (T* it =                                                             \
            uncuda::kernels::on_surface<T>(surface, x, row, slice, mode)) { \
      *it = value;                                                          \
    }                                                                       \
  }
UNCUDA_SURFACE(surf1D, 0, 0, int x)
UNCUDA_SURFACE(surf2D, y, 0, int x, int y)
UNCUDA_SURFACE(surf3D, y, z, int x, int y, int z)
UNCUDA_SURFACE(surf1DLayered, 0, layer, int x, int layer)
UNCUDA_SURFACE(surf2DLayered, y, layer, int x, int y, int layer)
UNCUDA_SURFACE(surfCubemap, y, face, int x, int y, int face)
UNCUDA_SURFACE(surfCubemapLayered, y, face, int x, int y, int face)
#undef UNCUDA_SURFACE
#undef UNCUDA_PLACE
