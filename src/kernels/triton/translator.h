// Writes a kernel's operations in order. Its methods are in the files that the
// headings name.
#pragma once

#include <set>

#include "kernels/triton/tiles.h"

namespace uncuda::triton {

// Where a value is kept while control flow joins: a variable, or a buffer.
struct Slot {
  Type type;
  std::string variable;
  Place place = {};
  // If set, the value is this tile plus the variable.
  const Tile* start = nullptr;
};
using Slots = std::vector<Slot>;

class Translator {
 public:
  Translator(const Module& module, bool is_watched);
  Translation run();

 private:
  // ---- translator.cpp ----
  // Null for null.
  const Tile* tile_of(const Value* value) const;
  TileList tiles_of(const Values& values) const;
  void bind(const Values& values, const TileList& tiles);
  static const Element& element_of(const Value* value);
  static std::vector<const Element*> elements_of(const Values& values);
  // Gives its results.
  TileList write(const Operation& operation);
  TileList write_constant(const Operation& operation);
  TileList write_range(const Operation& operation);
  TileList write_id(const Operation& operation);
  TileList write_pointer_sum(const Operation& operation);
  TileList settle(const Operation& operation, const Tile* result);

  // ---- control.cpp ----
  Slots slots_for(const Values& values);
  TileList read(const Slots& slots);
  void assign(const Slots& slots, const TileList& tiles);
  // Writes all but the last operation, which it returns.
  const Operation& write_block(const Block& block, const TileList& arguments);
  // Gives what it returns or yields.
  TileList write_region(const Region& region, const TileList& arguments);
  TileList write_if(const Operation& operation);
  TileList write_for(const Operation& operation);
  TileList write_while(const Operation& operation);
  TileList write_call(const Operation& operation);

  // ---- shapes.cpp ----
  const Tile* reshaped(const Tile* tile, const Shape& from, const Shape& to);
  TileList write_reshape(const Operation& operation);
  TileList write_transpose(const Operation& operation);
  TileList write_join(const Operation& operation);
  TileList write_split(const Operation& operation);
  TileList write_gather(const Operation& operation);

  // ---- combining.cpp ----
  Tiles::Body body_of(const Operation& operation);
  TileList write_reduce(const Operation& operation);
  TileList write_scan(const Operation& operation);
  TileList write_map(const Operation& operation);
  TileList map_in_packs(
      const Operation& operation, std::int64_t pack, const Tiles::Body& body);
  TileList write_histogram(const Operation& operation);

  // ---- products.cpp ----
  const Tile* multiply(
      const Operation& operation, const Tile* a, const Tile* b,
      std::int64_t depth);
  const Tile* unscaled(
      const Operation& operation, int side, std::int64_t& depth);
  TileList write_dot(const Operation& operation);
  TileList write_scaled_dot(const Operation& operation);

  // ---- effects.cpp ----
  // Its number, or nothing if the kernel is not watched.
  std::string add_site(const Operation& operation, unsigned flags);
  TileList write_load(const Operation& operation);
  TileList write_store(const Operation& operation);
  TileList write_atomic(const Operation& operation);
  TileList write_poll(const Operation& operation);
  TileList write_assert(const Operation& operation);
  TileList write_print(const Operation& operation);

  // ---- assembly.cpp ----
  TileList write_assembly(const Operation& operation);

  const Module& module_;
  bool is_watched_;
  const std::set<const Value*> read_often_;
  Tiles tiles_;
  std::map<const Value*, const Tile*> bound_;
  std::set<const Operation*> calling_;
  bool is_cuda_ = false;
  bool spins_ = false;
};

// In writes.cpp. Sets `is_written` and `writes_anywhere`.
void find_writes(const Module& module, Translation& translation);

}  // namespace uncuda::triton
