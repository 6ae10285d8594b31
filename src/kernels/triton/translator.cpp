#include "kernels/triton/translator.h"

#include "kernels/triton/fusion.h"

namespace uncuda::triton {

Translator::Translator(const Module& module, bool is_watched)
    : module_(module),
      is_watched_(is_watched),
      read_often_(values_read_often(module.top())) {}

Translation Translator::run() {
  const Operation& kernel = module_.kernel();
  Translation result;
  TileList arguments;
  for (const Value* parameter : kernel.regions.at(0).at(0)->arguments) {
    const Element& element = element_of(parameter);
    result.parameters.push_back(
        {parameter->type.pointee_bytes != 0 ? "ptr" : element.name});
    arguments.push_back(tiles_.define(
        element, "*(const " + element.holder + "*)(arguments + " +
                     std::to_string(arguments.size()) + ")"));
  }
  write_region(kernel.regions[0], arguments);
  result.is_cuda = is_cuda_;
  find_writes(module_, result);
  result.text = tiles_.code.finish(kernel.text("sym_name"), spins_, result);
  return result;
}

const Tile* Translator::tile_of(const Value* value) const {
  return value != nullptr ? bound_.at(value) : nullptr;
}

TileList Translator::tiles_of(const Values& values) const {
  TileList tiles;
  for (const Value* value : values) {
    tiles.push_back(tile_of(value));
  }
  return tiles;
}

void Translator::bind(const Values& values, const TileList& tiles) {
  for (std::size_t at = 0; at < values.size(); ++at) {
    bound_[values[at]] = tiles.at(at);
  }
}

const Element& Translator::element_of(const Value* value) {
  return element_named(value->type.element);
}

std::vector<const Element*> Translator::elements_of(const Values& values) {
  std::vector<const Element*> elements;
  for (const Value* value : values) {
    elements.push_back(&element_of(value));
  }
  return elements;
}

TileList Translator::write(const Operation& operation) {
  static const std::map<
      std::string_view, TileList (Translator::*)(const Operation&)>
      kWriters{
          {"arith.constant", &Translator::write_constant},
          {"ub.poison", &Translator::write_constant},
          {"tt.make_range", &Translator::write_range},
          {"tt.get_program_id", &Translator::write_id},
          {"tt.get_num_programs", &Translator::write_id},
          {"tt.addptr", &Translator::write_pointer_sum},
          {"scf.if", &Translator::write_if},
          {"scf.for", &Translator::write_for},
          {"scf.while", &Translator::write_while},
          {"tt.call", &Translator::write_call},
          {"tt.reshape", &Translator::write_reshape},
          {"tt.expand_dims", &Translator::write_reshape},
          {"tt.trans", &Translator::write_transpose},
          {"tt.join", &Translator::write_join},
          {"tt.cat", &Translator::write_join},
          {"tt.split", &Translator::write_split},
          {"tt.gather", &Translator::write_gather},
          {"tt.reduce", &Translator::write_reduce},
          {"tt.scan", &Translator::write_scan},
          {"tt.map_elementwise", &Translator::write_map},
          {"tt.histogram", &Translator::write_histogram},
          {"tt.dot", &Translator::write_dot},
          {"tt.dot_scaled", &Translator::write_scaled_dot},
          {"tt.load", &Translator::write_load},
          {"tt.store", &Translator::write_store},
          {"tt.atomic_rmw", &Translator::write_atomic},
          {"tt.atomic_cas", &Translator::write_atomic},
          {"tt.atomic_load", &Translator::write_atomic},
          {"tt.atomic_store", &Translator::write_atomic},
          {"tt.atomic_poll", &Translator::write_poll},
          {"tt.assert", &Translator::write_assert},
          {"tt.print", &Translator::write_print},
          {"tt.elementwise_inline_asm", &Translator::write_assembly},
  };
  // A tile has no shape. One thread runs a whole program instance, and a launch
  // begins after the one before has ended.
  static const std::set<std::string_view> kChangeNothing{
      "tt.splat",
      "tt.unsplat",
      "tt.broadcast",
      "gpu.barrier",
      "ttg.barrier",
      "ttg.local_barrier",
      "llvm.intr.assume",
      "tt.grid_dependency_wait",
      "tt.grid_dependency_launch_dependents"};
  if (const auto found = kWriters.find(operation.name);
      found != kWriters.end()) {
    return (this->*found->second)(operation);
  }
  if (kChangeNothing.contains(operation.name)) {
    return tiles_of(operation.operands);
  }
  if (const auto formula = formula_of(operation)) {
    is_cuda_ = is_cuda_ || formula->starts_with("::");
    return settle(
        operation, tiles_.compute(
                       element_of(operation.results[0]), *formula,
                       tiles_of(operation.operands)));
  }
  throw Unsupported("the operation " + operation.name);
}

// Keeps the result, if leaving it to its readers would cost more.
TileList Translator::settle(const Operation& operation, const Tile* result) {
  constexpr int kDeepestRepeated = 16;
  constexpr int kDeepest = 200;
  const bool repeats =
      read_often_.contains(operation.results[0]) &&
      (!is_indexing(operation) || result->depth > kDeepestRepeated);
  return {
      repeats || result->depth > kDeepest
          ? tiles_.keep(result, operation.type().shape)
          : result};
}

TileList Translator::write_constant(const Operation& operation) {
  const Element& element = element_of(operation.results.at(0));
  return {tiles_.literal(
      element, operation.name == "ub.poison" ? element.holder + "(0)"
                                             : spell_constant(operation))};
}

TileList Translator::write_range(const Operation& operation) {
  return {tiles_.range(
      dense_strides(operation.type().shape), operation.number("start"))};
}

TileList Translator::write_id(const Operation& operation) {
  const std::int64_t at = operation.number("axis") +
                          (operation.name == "tt.get_program_id" ? 0 : 3);
  return {
      tiles_.define(element_named("i32"), "ids[" + std::to_string(at) + "]")};
}

TileList Translator::write_pointer_sum(const Operation& operation) {
  const Element& wide = element_named("i64");
  const Tile* count = tiles_.convert(wide, tile_of(operation.operands.at(1)));
  const Tile* size = tiles_.literal(
      wide, "I64(" + std::to_string(operation.type().pointee_bytes) + ")");
  const Tile* bytes = tiles_.compute(wide, kProduct, {count, size});
  return settle(
      operation,
      tiles_.compute(wide, kSum, {tile_of(operation.operands[0]), bytes}));
}

Translation translate(std::string_view module, bool is_watched) {
  try {
    const Module parsed(module);
    return Translator(parsed, is_watched).run();
  } catch (const std::logic_error&) {
    // An operation has other operands or attributes than it has had so far.
    throw Unsupported("this form of Triton's IR");
  }
}

}  // namespace uncuda::triton
