// Tensors as expressions, which are written out only where they are needed. So
// a chain of elementwise operations becomes one loop, and an address stays a
// sum whose terms can be told apart.
#pragma once

#include "kernels/triton/code.h"

namespace uncuda::triton {

// Element [i, j] is at `pointer[offset + i * strides[0] + j * strides[1]]`.
struct Place {
  std::string pointer;
  Shape strides;
  std::int64_t offset = 0;
};

struct Tile;
using TileList = std::vector<const Tile*>;

// It has no shape of its own, and serves any that has the axes it varies along.
// One that varies along none is always a scalar.
struct Tile {
  enum Kind { kScalar, kRange, kStored, kComputed };

  Kind kind;
  const Element* element;
  // A scalar's literal or variable, or a formula.
  std::string text = {};
  // The elements of a range are the indices of this.
  Place place = {};
  TileList operands = {};
  // What has a scalar's variable.
  const Function* home = nullptr;
  // A bit for each axis.
  std::uint64_t varies = 0;
  int depth = 0;
};

// Zero along an axis of one place.
Shape dense_strides(const Shape& shape);
// The range, or the stored tile, at the end of each branch.
TileList leaves_of(const TileList& tiles);

class Tiles {
 public:
  // Is given an element of each input, and gives one of each output.
  using Body = std::function<TileList(const TileList&)>;

  Code code;

  const Tile* literal(const Element& element, std::string text);
  const Tile* variable(const Element& element, std::string name);
  // A new variable, with this value.
  const Tile* define(const Element& element, const std::string& value);
  const Tile* range(Shape strides, std::int64_t start = 0);
  const Tile* stored(const Element& element, Place place);
  const Tile* compute(
      const Element& element, const std::string& formula, TileList operands);
  const Tile* convert(const Element& element, const Tile* tile);

  // `axes` has the new axis for each old one, or -1 to take its first place.
  const Tile* rearranged(const Tile* tile, const Shape& axes, std::size_t rank);
  const Tile* first_of(const Tile* tile);
  // A scalar's spelling in the current function.
  std::string text_of(const Tile* scalar);

  Place allocate(const Element& element, const Shape& shape);
  // Computes it now, along the axes that it varies along.
  const Tile* keep(const Tile* tile, Shape shape);
  // A dense place that holds it, which may be where it is.
  Place dense(const Tile* tile, const Shape& shape);
  // `to` must be dense. The tile may read it, but only at the same index.
  void assign(const Place& to, const Tile* tile, const Shape& shape);

  // In order. If `rows` is a variable, the first axis has only that many
  // places.
  void for_each(
      const Shape& shape, const TileList& inputs,
      const std::vector<Place>& outputs, const Body& body,
      const std::string& rows = "");
  TileList map(
      const Shape& shape, const TileList& inputs,
      const std::vector<const Element*>& results, const Body& body);

 private:
  using Known = std::map<const Tile*, const Tile*>;

  const Tile* add(Tile tile);
  // The same formulas over other leaves.
  const Tile* with_leaves(
      const Tile* tile, Known& known,
      const std::function<const Tile*(const Tile&)>& change);

  std::deque<Tile> tiles_;
};

// The spelling of a pointer to its first element.
std::string start_of(const Place& place);

}  // namespace uncuda::triton
