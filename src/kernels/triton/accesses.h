// Loads and stores, as calls of `load_tile` and `store_tile`. An address is
// taken apart into what each axis adds, and a mask into a span of each axis.
//
// The terms of an address are added in 64 bits. That differs from a GPU only
// where an offset of 32 bits wraps round within one tile.
#pragma once

#include "kernels/triton/tiles.h"

namespace uncuda::triton {

struct Elements {
  Shape shape;
  const Tile* addresses;
  // Null for all.
  const Tile* mask;
  // Empty unless the kernel is watched.
  std::string site;
};

// A null `other` is zero.
const Tile* load(
    Tiles& tiles, const Element& element, const Elements& from,
    const Tile* other, bool is_volatile);
void store(Tiles& tiles, const Elements& to, const Tile* value);

// For a tile that is stored, or a scalar. It needs no loop to be compiled.
void copy_or_fill(
    Tiles& tiles, const Place& to, const Tile& from, const Shape& shape);

}  // namespace uncuda::triton
