// Operations that put elements in other places.
#include <numeric>
#include <utility>

#include "kernels/triton/fusion.h"
#include "kernels/triton/translator.h"

namespace uncuda::triton {
namespace {

Shape counting_from(std::int64_t first, std::size_t count) {
  Shape numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

}  // namespace

const Tile* Translator::reshaped(
    const Tile* tile, const Shape& from, const Shape& to) {
  if (tile->kind == Tile::kScalar) {
    return tile;
  }
  if (tile->kind == Tile::kRange &&
      tile->place.strides == dense_strides(from)) {
    return tiles_.range(dense_strides(to), tile->place.offset);
  }
  Place place = tiles_.dense(tile, from);
  place.strides = dense_strides(to);
  return tiles_.stored(*tile->element, place);
}

TileList Translator::write_reshape(const Operation& operation) {
  const Shape& from = operation.operands.at(0)->type.shape;
  const Shape& to = operation.type().shape;
  const Tile* tile = tile_of(operation.operands[0]);
  if (!keeps_axes(operation)) {
    return {reshaped(tile, from, to)};
  }
  Shape axes;
  std::int64_t next = 0;
  for (const std::int64_t size : from) {
    while (size != 1 && to.at(next) == 1) {
      ++next;
    }
    axes.push_back(size == 1 ? -1 : next++);
  }
  return {tiles_.rearranged(tile, axes, to.size())};
}

TileList Translator::write_transpose(const Operation& operation) {
  const Shape order = operation.numbers("order");
  Shape axes(order.size());
  for (std::int64_t axis = 0; axis < std::ssize(order); ++axis) {
    axes.at(order[axis]) = axis;
  }
  return {
      tiles_.rearranged(tile_of(operation.operands.at(0)), axes, axes.size())};
}

// `tt.join` adds a last axis. `tt.cat` is the same with a first one, reshaped.
TileList Translator::write_join(const Operation& operation) {
  const bool is_last = operation.name == "tt.join";
  Shape shape = operation.operands.at(0)->type.shape;
  const Shape axes = counting_from(is_last ? 0 : 1, shape.size());
  shape.insert(is_last ? shape.end() : shape.begin(), 2);
  Shape side(shape.size());
  (is_last ? side.back() : side.front()) = 1;
  const auto moved = [&](const Value* value) {
    return tiles_.rearranged(
        tiles_.keep(tile_of(value), value->type.shape), axes, shape.size());
  };
  const Tile* both = tiles_.compute(
      element_of(operation.results.at(0)), kChoice,
      {tiles_.range(side), moved(operation.operands.at(1)),
       moved(operation.operands[0])});
  return {reshaped(both, shape, operation.type().shape)};
}

TileList Translator::write_split(const Operation& operation) {
  const Tile* pairs = tile_of(operation.operands.at(0));
  Place place = tiles_.dense(pairs, operation.operands[0]->type.shape);
  place.strides.pop_back();
  const Tile* first = tiles_.stored(*pairs->element, place);
  ++place.offset;
  return {first, tiles_.stored(*pairs->element, place)};
}

TileList Translator::write_gather(const Operation& operation) {
  const Shape& from = operation.operands.at(0)->type.shape;
  const Shape& shape = operation.type().shape;
  const Element& element = element_of(operation.results[0]);
  const std::int64_t axis = operation.number("axis");
  const Place source = tiles_.dense(tile_of(operation.operands[0]), from);
  Shape others = source.strides;
  const std::int64_t stride = std::exchange(others.at(axis), 0);
  // An index out of range reads some other element, and no other memory.
  const std::string formula = "((" + element.holder + "*)#0)[#1 + (#2 & " +
                              std::to_string(from[axis] - 1) + ") * " +
                              std::to_string(stride) + "]";
  const Tile* start =
      tiles_.variable(element_named("i64"), "I64" + start_of(source));
  return {tiles_.keep(
      tiles_.compute(
          element, formula,
          {start, tiles_.range(others), tile_of(operation.operands.at(1))}),
      shape)};
}

}  // namespace uncuda::triton
