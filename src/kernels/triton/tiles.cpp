#include "kernels/triton/tiles.h"

#include <algorithm>
#include <set>

#include "kernels/triton/accesses.h"

namespace uncuda::triton {
namespace {

std::uint64_t axes_of(const Shape& strides) {
  std::uint64_t bits = 0;
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    bits |= strides[axis] != 0 ? std::uint64_t{1} << axis : 0;
  }
  return bits;
}

bool is_integer_sum(const Tile& tile) {
  return tile.kind == Tile::kComputed && tile.text == kSum &&
         !tile.element->is_float();
}

// One loop, which may stand for several axes. It has the stride of the last.
struct Level {
  std::size_t axis;
  std::int64_t size;
};

std::vector<Level> levels_for(
    const Shape& shape, const std::vector<Place>& places, bool may_merge) {
  std::vector<Level> levels;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const auto runs_on = [&](const Place& place) {
      return place.strides[levels.back().axis] ==
             place.strides[axis] * shape[axis];
    };
    if (shape[axis] == 1) {
      continue;
    }
    if (may_merge && !levels.empty() && std::ranges::all_of(places, runs_on)) {
      levels.back() = {axis, levels.back().size * shape[axis]};
    } else {
      levels.push_back({axis, shape[axis]});
    }
  }
  return levels;
}

std::string index_in(const Place& place, const std::vector<Level>& levels) {
  // With -fwrapv, an address of 32 bits would keep a loop from being
  // vectorised.
  const std::string type = place.pointer.empty() ? " + I32(i" : " + (i";
  std::string text = std::to_string(place.offset);
  for (std::size_t at = 0; at < levels.size(); ++at) {
    if (const std::int64_t stride = place.strides[levels[at].axis]) {
      text += type + std::to_string(at) + ") * " + std::to_string(stride);
    }
  }
  return text;
}

}  // namespace

Shape dense_strides(const Shape& shape) {
  Shape strides(shape.size());
  std::int64_t inner = 1;
  for (std::size_t axis = shape.size(); axis-- != 0; inner *= shape[axis]) {
    strides[axis] = shape[axis] == 1 ? 0 : inner;
  }
  return strides;
}

TileList leaves_of(const TileList& tiles) {
  TileList leaves;
  std::set<const Tile*> seen;
  for (TileList waiting = tiles; !waiting.empty();) {
    const Tile* tile = waiting.back();
    waiting.pop_back();
    if (seen.insert(tile).second) {
      waiting.insert(
          waiting.end(), tile->operands.begin(), tile->operands.end());
      if (tile->kind == Tile::kRange || tile->kind == Tile::kStored) {
        leaves.push_back(tile);
      }
    }
  }
  return leaves;
}

std::string start_of(const Place& place) {
  return "(" + place.pointer + " + " + std::to_string(place.offset) + ")";
}

const Tile* Tiles::add(Tile tile) {
  return &tiles_.emplace_back(std::move(tile));
}

const Tile* Tiles::literal(const Element& element, std::string text) {
  return add({Tile::kScalar, &element, std::move(text)});
}

const Tile* Tiles::variable(const Element& element, std::string name) {
  return add(
      {Tile::kScalar, &element, std::move(name), {}, {}, &code.current()});
}

const Tile* Tiles::define(const Element& element, const std::string& value) {
  return variable(element, code.current().define(element.holder, value));
}

const Tile* Tiles::range(Shape strides, std::int64_t start) {
  const Element& element = element_named("i32");
  const std::uint64_t varies = axes_of(strides);
  return varies == 0 ? literal(element, "I32(" + std::to_string(start) + ")")
                     : add(
                           {Tile::kRange,
                            &element,
                            {},
                            {{}, std::move(strides), start},
                            {},
                            nullptr,
                            varies});
}

const Tile* Tiles::stored(const Element& element, Place place) {
  const std::uint64_t varies = axes_of(place.strides);
  return varies == 0 ? define(element, '*' + start_of(place))
                     : add(
                           {Tile::kStored,
                            &element,
                            {},
                            std::move(place),
                            {},
                            nullptr,
                            varies});
}

const Tile* Tiles::compute(
    const Element& element, const std::string& formula, TileList operands) {
  Tile tile{Tile::kComputed, &element, formula, {}, std::move(operands)};
  for (const Tile* operand : tile.operands) {
    tile.varies |= operand->varies;
    tile.depth = std::max(tile.depth, operand->depth + 1);
  }
  if (tile.varies == 0) {
    std::vector<Operand> spelled;
    for (const Tile* operand : tile.operands) {
      spelled.push_back({text_of(operand), operand->element});
    }
    return define(element, spell(formula, element, spelled));
  }
  // A pointer that is advanced many times stays one sum.
  if (is_integer_sum(tile) && tile.operands[1]->varies == 0) {
    if (const Tile& inner = *tile.operands[0];
        is_integer_sum(inner) && inner.operands[1]->varies == 0) {
      return compute(
          element, kSum,
          {inner.operands[0],
           compute(element, kSum, {inner.operands[1], tile.operands[1]})});
    }
  }
  return add(std::move(tile));
}

const Tile* Tiles::convert(const Element& element, const Tile* tile) {
  return tile->element == &element
             ? tile
             : compute(element, element.is_float() ? kSame : kExtended, {tile});
}

const Tile* Tiles::with_leaves(
    const Tile* tile, Known& known,
    const std::function<const Tile*(const Tile&)>& change) {
  if (tile->kind == Tile::kScalar) {
    return tile;
  }
  const Tile*& result = known[tile];
  if (result == nullptr && tile->kind == Tile::kComputed) {
    TileList operands;
    for (const Tile* operand : tile->operands) {
      operands.push_back(with_leaves(operand, known, change));
    }
    result = compute(*tile->element, tile->text, std::move(operands));
  }
  return result = result != nullptr ? result : change(*tile);
}

const Tile* Tiles::rearranged(
    const Tile* tile, const Shape& axes, std::size_t rank) {
  Known known;
  return with_leaves(tile, known, [&](const Tile& leaf) {
    Place place{leaf.place.pointer, Shape(rank), leaf.place.offset};
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      if (axes[axis] >= 0) {
        place.strides.at(axes[axis]) = leaf.place.strides.at(axis);
      }
    }
    return leaf.kind == Tile::kRange ? range(place.strides, place.offset)
                                     : stored(*leaf.element, place);
  });
}

const Tile* Tiles::first_of(const Tile* tile) {
  return rearranged(tile, {}, 0);
}

std::string Tiles::text_of(const Tile* scalar) {
  return scalar->home == nullptr || scalar->home == &code.current()
             ? scalar->text
             : code.current().capture(scalar->element->holder, scalar->text);
}

Place Tiles::allocate(const Element& element, const Shape& shape) {
  return {code.buffer(element, size_of(shape)), dense_strides(shape)};
}

const Tile* Tiles::keep(const Tile* tile, Shape shape) {
  if (tile->kind != Tile::kComputed) {
    return tile;
  }
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    shape[axis] = (tile->varies >> axis & 1) != 0 ? shape[axis] : 1;
  }
  return stored(*tile->element, dense(tile, shape));
}

Place Tiles::dense(const Tile* tile, const Shape& shape) {
  if (tile->kind == Tile::kStored &&
      tile->place.strides == dense_strides(shape)) {
    return tile->place;
  }
  const Place place = allocate(*tile->element, shape);
  assign(place, tile, shape);
  return place;
}

void Tiles::assign(const Place& to, const Tile* tile, const Shape& shape) {
  if (size_of(shape) > 1 &&
      (tile->kind == Tile::kStored || tile->kind == Tile::kScalar)) {
    copy_or_fill(*this, to, *tile, shape);
  } else {
    for_each(shape, {tile}, {to}, [](const TileList& same) { return same; });
  }
}

void Tiles::for_each(
    const Shape& shape, const TileList& inputs,
    const std::vector<Place>& outputs, const Body& body,
    const std::string& rows) {
  std::vector<Place> places = outputs;
  for (const Tile* leaf : leaves_of(inputs)) {
    places.push_back(leaf->place);
  }
  const std::vector<Level> levels = levels_for(shape, places, rows.empty());
  const auto element_at = [&](const Place& place, const Element& element) {
    const std::string pointer =
        levels.empty() ? place.pointer
                       : code.current().capture(
                             element.holder + "* __restrict", place.pointer);
    return pointer + "[" + index_in(place, levels) + "]";
  };
  const auto write_body = [&] {
    Known known;
    TileList scalars;
    for (const Tile* input : inputs) {
      scalars.push_back(with_leaves(input, known, [&](const Tile& leaf) {
        return define(
            *leaf.element, leaf.kind == Tile::kRange
                               ? index_in(leaf.place, levels)
                               : element_at(leaf.place, *leaf.element));
      }));
    }
    const TileList results = body(scalars);
    for (std::size_t at = 0; at < outputs.size(); ++at) {
      const std::string target =
          element_at(outputs[at], *results.at(at)->element);
      code.add(target + " = " + text_of(results[at]) + ';');
    }
  };
  if (levels.empty()) {
    write_body();
    return;
  }
  code.call([&] {
    for (std::size_t at = 0; at < levels.size(); ++at) {
      const bool is_variable = levels[at].axis == 0 && !rows.empty();
      const std::string end = is_variable ? code.current().capture("I64", rows)
                                          : std::to_string(levels[at].size);
      const std::string index = 'i' + std::to_string(at);
      code.add(joined(
          {"for (I64", index, "= 0;", index, "<", end, "; ++", index, ") {"},
          " "));
    }
    write_body();
    code.add(std::string(levels.size(), '}'));
  });
}

TileList Tiles::map(
    const Shape& shape, const TileList& inputs,
    const std::vector<const Element*>& results, const Body& body) {
  if (size_of(shape) == 1) {
    return body(inputs);
  }
  std::vector<Place> outputs;
  outputs.reserve(results.size());
  for (const Element* element : results) {
    outputs.push_back(allocate(*element, shape));
  }
  for_each(shape, inputs, outputs, body);
  TileList made;
  for (std::size_t at = 0; at < results.size(); ++at) {
    made.push_back(stored(*results[at], outputs[at]));
  }
  return made;
}

}  // namespace uncuda::triton
