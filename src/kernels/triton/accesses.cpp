#include "kernels/triton/accesses.h"

#include <algorithm>
#include <bit>

namespace uncuda::triton {
namespace {

// `base`, each index times its stride, and the tiles that are neither.
struct Sum {
  Sum(Tiles& tiles, std::size_t rank) : tiles(tiles), strides(rank, "0") {}

  void add(const Tile* tile, const std::string& scale) {
    const TileList& parts = tile->operands;
    // Narrower integers wrap in programs that are right.
    const bool opens = tile->kind == Tile::kComputed &&
                       tile->element->bytes >= 4 && ++opened < kMostOpened;
    const auto scaled = [&](const std::string& factor) {
      return scale + " * " + factor;
    };
    if (tile->kind == Tile::kScalar) {
      base += " + " + scaled("as_signed(" + tiles.text_of(tile) + ")");
    } else if (tile->kind == Tile::kRange) {
      base += " + " + scaled(std::to_string(tile->place.offset));
      for (std::size_t axis = 0; axis < strides.size(); ++axis) {
        if (const std::int64_t stride = tile->place.strides[axis]) {
          strides[axis] += " + " + scaled(std::to_string(stride));
        }
      }
    } else if (opens && (tile->text == kSum || tile->text == kDifference)) {
      add(parts[0], scale);
      add(parts[1], tile->text == kSum ? scale : scaled("-1"));
    } else if (
        opens && tile->text == kProduct &&
        (parts[0]->varies == 0 || parts[1]->varies == 0)) {
      const int factor = parts[0]->varies == 0 ? 0 : 1;
      add(parts[1 - factor], scaled(tiles.text_of(parts[factor])));
    } else if (
        opens && tile->text == kExtended &&
        (!is_exact || parts[0]->kind == Tile::kRange ||
         parts[0]->element->bytes == 8)) {
      add_extended(parts[0], scale);
    } else {
      others.emplace_back(tile, scale);
    }
  }

  // Terms of 32 bits may wrap round, and back again.
  void add_extended(const Tile* tile, const std::string& scale) {
    Sum inner(tiles, strides.size());
    inner.is_exact = is_exact;
    inner.opened = opened;
    inner.add(tile, "I64(1)");
    opened = inner.opened;
    base += " + " + scale + (tile->element->bytes == 4 ? " * I32(" : " * (") +
            inner.base + ")";
    for (std::size_t axis = 0; axis < strides.size(); ++axis) {
      strides[axis]
          .append(" + ")
          .append(scale)
          .append(" * (")
          .append(inner.strides[axis])
          .append(")");
    }
    for (const auto& [other, factor] : inner.others) {
      others.emplace_back(other, joined({scale, factor}, " * "));
    }
  }

  // An expression that uses its parts twice would double at each step.
  static constexpr int kMostOpened = 200;

  Tiles& tiles;
  std::string base = "0";
  Words strides;
  std::vector<std::pair<const Tile*, std::string>> others;
  int opened = 0;
  // Whether a part that wraps round within the tile must keep its meaning.
  bool is_exact = false;
};

// The words of a `tiles::Access`.
class AccessWriter {
 public:
  AccessWriter(Tiles& tiles, const Shape& shape, int element_bytes)
      : tiles_(tiles),
        shape_(shape),
        bytes_(element_bytes),
        strides_(shape.size(), "0"),
        offsets_(shape.size(), "0") {}

  void set_place(const Place& place) {
    address_ = "I64(" + start_of(place) + ")";
    for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
      strides_[axis] = std::to_string(place.strides[axis] * bytes_);
    }
  }

  void set_elements(const Elements& elements) {
    Sum sum(tiles_, shape_.size());
    sum.add(elements.addresses, "I64(1)");
    address_ = sum.base;
    strides_ = sum.strides;
    add_offsets(sum);
    if (const Tile* left =
            elements.mask != nullptr ? narrow_by(elements.mask) : nullptr) {
      mask_ = start_of(tiles_.dense(left, shape_));
    }
  }

  void watch(const std::string& site, const std::string& tile) {
    if (!site.empty()) {
      narrowing_ += "watch_tile(access, " + tile + ", " + site + "); ";
    }
  }

  void access_nothing() {
    narrowing_ += "axes[0].end = 0; ";
  }

  // On one line, so that all its buffers are alive at once.
  void write(const std::string& function, const std::string& arguments) {
    Words axes;
    for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
      if (const std::string size = std::to_string(shape_[axis]); size != "1") {
        axes.push_back(
            "{" + joined({size, strides_[axis], offsets_[axis], "0", size}) +
            "}");
      }
    }
    const Words access{
        address_, std::to_string(bytes_), std::to_string(axes.size()),
        "axes",   all_offsets_,           mask_};
    tiles_.code.add(
        "{ Axis axes[] = {" + joined(axes) + "}; Access access{" +
        joined(access) + "}; " + narrowing_ + function + "(access, " +
        arguments + "); }");
  }

 private:
  // A table for each axis, unless some term varies along several.
  void add_offsets(const Sum& sum) {
    const Element& wide = element_named("i64");
    const bool are_apart =
        std::ranges::all_of(sum.others, [](const auto& term) {
          return std::has_single_bit(term.first->varies);
        });
    std::map<int, const Tile*> totals;
    for (const auto& [tile, scale] : sum.others) {
      const Tile* term = tiles_.compute(
          wide, kProduct,
          {tiles_.convert(wide, tile), tiles_.define(wide, scale)});
      const Tile*& total =
          totals[are_apart ? std::countr_zero(tile->varies) : 0];
      total =
          total != nullptr ? tiles_.compute(wide, kSum, {total, term}) : term;
    }
    for (const auto& [axis, total] : totals) {
      if (are_apart) {
        offsets_[axis] = start_of(tiles_.keep(total, shape_)->place);
      } else {
        all_offsets_ = start_of(tiles_.dense(total, shape_));
      }
    }
  }

  // Returns what is left of the mask, or null.
  const Tile* narrow_by(const Tile* mask) {
    if (mask->kind == Tile::kScalar) {
      narrowing_ += "if (!" + tiles_.text_of(mask) + ") ";
      access_nothing();
      return nullptr;
    }
    if (mask->text == kBoth && ++opened_ < Sum::kMostOpened) {
      const Tile* one = narrow_by(mask->operands[0]);
      const Tile* other = narrow_by(mask->operands[1]);
      if (one != nullptr && other != nullptr) {
        return tiles_.compute(*mask->element, kBoth, {one, other});
      }
      return one != nullptr ? one : other;
    }
    const bool rises = mask->text == kBelow || mask->text == kAtMost;
    if (!(rises || mask->text == kAbove || mask->text == kAtLeast) ||
        !std::has_single_bit(mask->varies)) {
      return mask;
    }
    const int axis = std::countr_zero(mask->varies);
    const std::string low = line_of(mask->operands[rises ? 0 : 1], axis);
    const std::string high = line_of(mask->operands[rises ? 1 : 0], axis);
    if (low.empty() || high.empty()) {
      return mask;
    }
    if (spare_.empty()) {
      spare_ = tiles_.allocate(*mask->element, shape_).pointer;
    }
    const auto place =
        axis - std::count(shape_.begin(), shape_.begin() + axis, 1);
    const bool may_be_equal = mask->text == kAtMost || mask->text == kAtLeast;
    narrowing_ += "keep_in_order(" +
                  joined(
                      {"access", std::to_string(place), low, high,
                       may_be_equal ? "true" : "false", spare_}) +
                  "); ";
    return nullptr;
  }

  // A `tiles::Line`, or nothing if it is none.
  std::string line_of(const Tile* side, int axis) {
    while (side->kind == Tile::kComputed && side->text == kExtended) {
      side = side->operands[0];
    }
    Sum sum(tiles_, shape_.size());
    sum.is_exact = true;
    sum.add(side, "I64(1)");
    return sum.others.empty()
               ? "{" +
                     joined(
                         {sum.base, sum.strides[axis],
                          std::to_string(8 * side->element->bytes)}) +
                     "}"
               : "";
  }

  Tiles& tiles_;
  Shape shape_;
  int bytes_;
  std::string address_ = "0", all_offsets_ = "0", mask_ = "0", narrowing_,
              spare_;
  Words strides_, offsets_;
  int opened_ = 0;
};

std::string as_other(Tiles& tiles, const Tile* scalar) {
  return ", true, " + (scalar != nullptr
                           ? "copy_bits<U64>(" + tiles.text_of(scalar) + ")"
                           : "0");
}

void watch_one(
    Tiles& tiles, const Element& element, const Elements& at,
    const Tile* value) {
  if (at.site.empty()) {
    return;
  }
  const std::string condition =
      at.mask != nullptr ? tiles.text_of(at.mask) : "true";
  const std::string stored = value != nullptr ? tiles.text_of(value) : "0";
  tiles.code.add(
      "if (" + condition + ") { const " + element.holder +
      " stored = " + stored + "; watch_element(" +
      joined(
          {tiles.text_of(at.addresses), "sizeof stored", "&stored", at.site}) +
      "); }");
}

std::string one_element(
    Tiles& tiles, const Element& element, const Elements& at,
    const char* qualifier) {
  return "*(" + element.holder + qualifier + "*)" + tiles.text_of(at.addresses);
}

}  // namespace

const Tile* load(
    Tiles& tiles, const Element& element, const Elements& from,
    const Tile* other, bool is_volatile) {
  if (size_of(from.shape) == 1) {
    watch_one(tiles, element, from, nullptr);
    const std::string value =
        one_element(tiles, element, from, is_volatile ? " volatile" : "");
    const std::string otherwise = other != nullptr ? tiles.text_of(other) : "0";
    return tiles.define(
        element, from.mask != nullptr ? tiles.text_of(from.mask) + " ? " +
                                            value + " : " + otherwise
                                      : value);
  }
  AccessWriter access(tiles, from.shape, element.bytes);
  access.set_elements(from);
  access.watch(from.site, "0");
  const Place place = tiles.allocate(element, from.shape);
  if (other != nullptr && other->varies != 0) {
    tiles.assign(place, other, from.shape);
    access.write("load_tile", place.pointer + ", false, 0");
  } else {
    access.write("load_tile", place.pointer + as_other(tiles, other));
  }
  return tiles.stored(element, place);
}

void store(Tiles& tiles, const Elements& to, const Tile* value) {
  if (size_of(to.shape) == 1) {
    watch_one(tiles, *value->element, to, value);
    const std::string condition =
        to.mask != nullptr ? "if (" + tiles.text_of(to.mask) + ") " : "";
    const std::string target = one_element(tiles, *value->element, to, "");
    tiles.code.add(condition + target + " = " + tiles.text_of(value) + ';');
    return;
  }
  AccessWriter access(tiles, to.shape, value->element->bytes);
  access.set_elements(to);
  const std::string tile = start_of(tiles.dense(value, to.shape));
  access.watch(to.site, tile);
  access.write("store_tile", tile);
}

void copy_or_fill(
    Tiles& tiles, const Place& to, const Tile& from, const Shape& shape) {
  const bool is_flat =
      from.kind == Tile::kScalar || from.place.strides == to.strides;
  AccessWriter access(
      tiles, is_flat ? Shape{size_of(shape)} : shape, from.element->bytes);
  if (from.kind == Tile::kScalar) {
    access.access_nothing();
  } else if (from.place.pointer == to.pointer) {
    return;
  } else {
    access.set_place(
        is_flat ? Place{from.place.pointer, {1}, from.place.offset}
                : from.place);
  }
  access.write(
      "load_tile",
      start_of(to) +
          as_other(tiles, from.kind == Tile::kScalar ? &from : nullptr));
}

}  // namespace uncuda::triton
