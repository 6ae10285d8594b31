// Makers of the structures that describe copies. It compiles as C.
#pragma once

#include "driver_types.h"

static inline struct cudaPitchedPtr make_cudaPitchedPtr(
    void* start, size_t pitch, size_t width, size_t height) {
  const struct cudaPitchedPtr made = {start, pitch, width, height};
  return made;
}

static inline struct cudaPos make_cudaPos(size_t x, size_t y, size_t z) {
  const struct cudaPos made = {x, y, z};
  return made;
}

static inline struct cudaExtent make_cudaExtent(
    size_t width, size_t height, size_t depth) {
  const struct cudaExtent made = {width, height, depth};
  return made;
}
