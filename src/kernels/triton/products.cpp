// `tl.dot` and `tl.dot_scaled`. Narrow factors are widened first, and float32
// keeps all its bits, where a GPU may drop some for TF32.
#include <array>

#include "kernels/triton/translator.h"

namespace uncuda::triton {
namespace {

// Of the factor on this side, given the result's.
Shape shape_of_factor(Shape shape, int side, std::int64_t depth) {
  shape.at(shape.size() - 1 - side) = depth;
  return shape;
}

}  // namespace

const Tile* Translator::multiply(
    const Operation& operation, const Tile* a, const Tile* b,
    std::int64_t depth) {
  const Shape& shape = operation.type().shape;
  const Element& result = element_of(operation.results[0]);
  const Element& wide = result.format.empty() ? result : element_named("f32");
  const auto widened = [&](const Tile* tile, const Shape& own) {
    // The engine transposes much faster than a compiled loop would.
    if (tile->kind == Tile::kStored) {
      tile = tiles_.stored(*tile->element, tiles_.dense(tile, own));
    }
    return start_of(tiles_.dense(tiles_.convert(wide, tile), own));
  };
  const Tile* sum = tile_of(operation.operands.at(2));
  const Words sizes{
      std::to_string(size_of({shape.begin(), shape.end() - 2})),
      std::to_string(shape.end()[-2]), std::to_string(shape.back()),
      std::to_string(depth)};
  const Place product = tiles_.allocate(wide, shape);
  const Words arguments{
      "{" + joined(sizes) + "}", widened(a, shape_of_factor(shape, 0, depth)),
      widened(b, shape_of_factor(shape, 1, depth)),
      sum->text == result.holder + "(0)" ? "nullptr" : widened(sum, shape),
      product.pointer};
  tiles_.code.add("multiply(" + joined(arguments) + ");");
  return tiles_.keep(
      tiles_.convert(result, tiles_.stored(wide, product)), shape);
}

TileList Translator::write_dot(const Operation& operation) {
  const TileList given = tiles_of(operation.operands);
  return {multiply(
      operation, given.at(0), given.at(1),
      operation.operands[0]->type.shape.back())};
}

// A factor of `tt.dot_scaled` in float32. It sets `depth`.
const Tile* Translator::unscaled(
    const Operation& operation, int side, std::int64_t& depth) {
  // By Triton's numbers for the formats. The two of 6 bits have no such type.
  constexpr std::array kTypes{"f8E4M3FN", "f8E5M2", "",   "",
                              "i8",       "bf16",   "f16"};
  const Element& single = element_named("f32");
  const Element& format = element_named(
      kTypes.at(operation.number(side == 0 ? "a_elem_type" : "b_elem_type")));
  Shape shape = operation.operands.at(side)->type.shape;
  const std::size_t rank = shape.size();
  const std::size_t along = rank - 1 - side;
  const std::size_t across = rank - 2 + side;
  // Each element stands for `times` along this axis. The result has one more.
  const auto repeated = [&](const Tile* tile, Shape& own, std::size_t axis,
                            std::int64_t times) {
    Shape axes;
    for (std::size_t at = 0; at < rank; ++at) {
      axes.push_back(static_cast<std::int64_t>(at > axis ? at + 1 : at));
    }
    own.insert(own.begin() + axes[axis] + 1, times);
    return tiles_.rearranged(tile, axes, rank + 1);
  };
  const Tile* values = tiles_.compute(
      format, "copy_bits<" + format.holder + ">(#0)",
      {tile_of(operation.operands[side])});
  if (format.is_float()) {
    values = tiles_.convert(single, values);
  } else {
    const auto packing =
        operation.attributes.find(side == 0 ? "lhs_k_pack" : "rhs_k_pack");
    const std::size_t packed =
        packing == operation.attributes.end() || packing->second == "true"
            ? along
            : across;
    Shape halves = shape;
    Shape which(rank + 1);
    which[packed + 1] = 4;
    values = tiles_.compute(
        single, "from_e2m1($0 >> $1)",
        {repeated(values, halves, packed, 2), tiles_.range(which)});
    shape[packed] *= 2;
    values = reshaped(values, halves, shape);
  }
  depth = shape[along];
  const Value* scale = operation.optional_operand(3 + side);
  if (scale == nullptr) {
    return values;
  }
  // On both sides, the last axis of the scales is the one that is summed.
  Shape groups = scale->type.shape;
  Shape axes;
  for (std::size_t at = 0; at < rank; ++at) {
    axes.push_back(
        static_cast<std::int64_t>(
            at + 2 < rank    ? at
            : at + 1 == rank ? along
                             : across));
  }
  std::swap(groups.at(along), groups.back());
  const Tile* factors = tiles_.compute(
      single, element_of(scale).is_float() ? kSame : "from_e8m0($0)",
      {tiles_.rearranged(tile_of(scale), axes, rank)});
  factors = repeated(factors, groups, along, depth / groups[along]);
  return tiles_.compute(
      single, kProduct, {values, reshaped(factors, groups, shape)});
}

TileList Translator::write_scaled_dot(const Operation& operation) {
  std::int64_t depth = 0;
  const Tile* a = unscaled(operation, 0, depth);
  const Tile* b = unscaled(operation, 1, depth);
  return {multiply(operation, a, b, depth)};
}

}  // namespace uncuda::triton
