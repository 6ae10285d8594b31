// Reductions, scans and the like, with any combining function.
#include "kernels/triton/translator.h"

namespace uncuda::triton {
namespace {

// A tensor as three axes, of which the middle one is combined.
struct Around {
  explicit Around(const Operation& operation) {
    const Shape& shape = operation.operands.at(0)->type.shape;
    const auto axis = shape.begin() + operation.number("axis");
    length = shape.at(axis - shape.begin());
    outer = size_of({shape.begin(), axis});
    inner = size_of({axis + 1, shape.end()});
  }

  std::int64_t outer, length, inner;
};

Place strided(
    std::string pointer, const Shape& shape, Shape strides,
    std::int64_t offset) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    strides[axis] = shape[axis] == 1 ? 0 : strides[axis];
  }
  return {std::move(pointer), std::move(strides), offset};
}

}  // namespace

Tiles::Body Translator::body_of(const Operation& operation) {
  return [this, &operation](const TileList& scalars) {
    return write_region(operation.regions.at(0), scalars);
  };
}

// Each round combines neighbours, in all rows at once. That vectorises, keeps
// the operands in order, and loses as little precision as a GPU's tree. A
// round's results lie after those of the one before.
TileList Translator::write_reduce(const Operation& operation) {
  const Around sizes(operation);
  const Shape& shape = operation.operands[0]->type.shape;
  const TileList given = tiles_of(operation.operands);
  const Shape pairs{sizes.outer * sizes.length / 2, sizes.inner};
  TileList results;
  if (sizes.length == 1) {
    for (const Tile* tile : given) {
      results.push_back(reshaped(tile, shape, operation.type().shape));
    }
    return results;
  }
  Function& function = tiles_.code.current();
  const std::string rows = function.declare("I64");
  Words starts{rows + " = " + std::to_string(pairs[0])}, steps, sources;
  std::vector<Place> rounds, outputs;
  for (const Tile* tile : given) {
    const std::string from = function.declare(tile->element->holder + '*');
    const std::string to = function.declare(tile->element->holder + '*');
    starts.push_back(from + " = " + start_of(tiles_.dense(tile, shape)));
    rounds.push_back(tiles_.allocate(*tile->element, shape));
    starts.push_back(to + " = " + rounds.back().pointer);
    steps.push_back(joined(
        {from, "=", to, ",", to, "+=", rows, "*", std::to_string(sizes.inner)},
        " "));
    sources.push_back(from);
    outputs.push_back({to, dense_strides(pairs)});
  }
  steps.push_back(rows + " /= 2");
  const std::string goes_on = rows + " >= " + std::to_string(sizes.outer);
  tiles_.code.repeat(
      "for (" + joined({joined(starts), goes_on, joined(steps)}, "; ") + ")",
      [&] {
        TileList inputs;
        for (const std::int64_t offset : {std::int64_t{0}, sizes.inner}) {
          for (std::size_t at = 0; at < given.size(); ++at) {
            inputs.push_back(tiles_.stored(
                *given[at]->element,
                strided(sources[at], pairs, {2 * sizes.inner, 1}, offset)));
          }
        }
        tiles_.for_each(pairs, inputs, outputs, body_of(operation), rows);
      });
  const Shape& reduced = operation.type().shape;
  for (std::size_t at = 0; at < given.size(); ++at) {
    const Place last{
        rounds[at].pointer, dense_strides(reduced),
        size_of(shape) - (2 * size_of(reduced))};
    results.push_back(tiles_.stored(*given[at]->element, last));
  }
  return results;
}

// In place, in a copy.
TileList Translator::write_scan(const Operation& operation) {
  const Around sizes(operation);
  const Shape& shape = operation.type().shape;
  TileList results = tiles_of(operation.operands);
  if (sizes.length == 1) {
    return results;
  }
  const bool is_reversed = operation.attribute("reverse") == "true";
  const std::int64_t step = is_reversed ? -sizes.inner : sizes.inner;
  const std::int64_t first = is_reversed ? (sizes.length - 1) * sizes.inner : 0;
  const Shape rest{sizes.outer, sizes.length - 1, sizes.inner};
  const Shape strides{sizes.length * sizes.inner, step, 1};
  TileList earlier, later;
  std::vector<Place> outputs;
  for (const Tile*& tile : results) {
    const Place copy = tiles_.allocate(*tile->element, shape);
    tiles_.assign(copy, tile, shape);
    outputs.push_back(strided(copy.pointer, rest, strides, first + step));
    earlier.push_back(tiles_.stored(
        *tile->element, strided(copy.pointer, rest, strides, first)));
    later.push_back(tiles_.stored(*tile->element, outputs.back()));
    tile = tiles_.stored(*tile->element, copy);
  }
  earlier.insert(earlier.end(), later.begin(), later.end());
  tiles_.for_each(rest, earlier, outputs, body_of(operation));
  return results;
}

TileList Translator::write_map(const Operation& operation) {
  return map_in_packs(operation, operation.number("pack"), body_of(operation));
}

// `body` gets `pack` elements of the first operand, and then of the next. It
// gives its results in the same way.
TileList Translator::map_in_packs(
    const Operation& operation, std::int64_t pack, const Tiles::Body& body) {
  const Shape& shape = operation.type().shape;
  if (pack == 1) {
    return tiles_.map(
        shape, tiles_of(operation.operands), elements_of(operation.results),
        body);
  }
  // A pack may be larger than the tensor.
  const Shape packs{std::max<std::int64_t>(size_of(shape) / pack, 1)};
  TileList inputs, results;
  for (const Tile* tile : tiles_of(operation.operands)) {
    const Place place = tiles_.dense(tile, shape);
    for (std::int64_t at = 0; at < pack; ++at) {
      inputs.push_back(tiles_.stored(
          *tile->element, strided(
                              place.pointer, packs, {pack},
                              place.offset + (at % size_of(shape)))));
    }
  }
  std::vector<Place> outputs;
  for (const Element* element : elements_of(operation.results)) {
    const std::string pointer =
        tiles_.allocate(*element, {packs[0], pack}).pointer;
    for (std::int64_t at = 0; at < pack; ++at) {
      outputs.push_back(strided(pointer, packs, {pack}, at));
    }
  }
  tiles_.for_each(packs, inputs, outputs, body);
  for (const Element* element : elements_of(operation.results)) {
    results.push_back(tiles_.stored(
        *element,
        {outputs[results.size() * pack].pointer, dense_strides(shape)}));
  }
  return results;
}

TileList Translator::write_histogram(const Operation& operation) {
  const Element& element = element_of(operation.results.at(0));
  const Shape& bins = operation.type().shape;
  const Place counts = tiles_.dense(tiles_.literal(element, "0"), bins);
  TileList inputs = tiles_of(operation.operands);
  inputs.resize(2, tiles_.literal(element_named("i1"), "1"));
  inputs.push_back(
      tiles_.variable(element_named("i64"), "I64" + start_of(counts)));
  tiles_.for_each(
      operation.operands[0]->type.shape, inputs, {}, [&](const TileList& it) {
        const std::string bin = "as_unsigned(" + tiles_.text_of(it[0]) + ")";
        tiles_.code.add(joined(
            {"if (", tiles_.text_of(it[1]), "&&", bin, "<",
             std::to_string(size_of(bins)), ") ++((I32*)",
             tiles_.text_of(it[2]), ")[", bin, "];"},
            " "));
        return TileList{};
      });
  return {tiles_.stored(element, counts)};
}

}  // namespace uncuda::triton
