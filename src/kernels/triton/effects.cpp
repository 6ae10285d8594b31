// Operations on memory, assertions and printing.
#include <uncuda/checks/sites.h>

#include <algorithm>

#include "kernels/triton/accesses.h"
#include "kernels/triton/translator.h"

namespace uncuda::triton {
namespace {

// The last arguments of `print_element`: printf's format, and the value.
std::string printed_as(const Type& type, bool is_hexadecimal, bool is_signed) {
  const Element& element = element_named(type.element);
  if (type.pointee_bytes != 0) {
    return R"("%p", (void*)$0)";
  }
  if (is_hexadecimal) {
    return "\"0x%0" + std::to_string(2 * element.bytes) +
           "llx\", copy_bits<unsigned long long>(#0)";
  }
  if (element.is_float()) {
    return R"("%f", F64($0))";
  }
  return is_signed ? R"("%lld", (long long)$0)"
                   : R"("%llu", (unsigned long long)as_unsigned($0))";
}

}  // namespace

using checks::Site;

std::string Translator::add_site(const Operation& operation, unsigned flags) {
  if (!is_watched_) {
    return "";
  }
  const auto [file, line] = module_.source_of(operation);
  const int bytes = operation.operands.at(0)->type.pointee_bytes;
  return tiles_.code.add_site(
      "{" +
      joined(
          {std::to_string(flags | Site::kIsGlobal), std::to_string(bytes),
           std::to_string(bytes), "0",
           spell_string(
               file.empty() ? "" : file + ":" + std::to_string(line))}) +
      "}");
}

TileList Translator::write_load(const Operation& operation) {
  const bool is_volatile = operation.attribute("isVolatile") == "true";
  const bool only_moves = std::ranges::all_of(
      operation.results.at(0)->users, [](const Operation* user) {
        return user->name == "tt.store" || user->name == "arith.select";
      });
  const Elements from{
      operation.type().shape, tile_of(operation.operands.at(0)),
      tile_of(operation.optional_operand(1)),
      add_site(
          operation, (is_volatile ? Site::kRelaxed : 0U) |
                         (only_moves ? Site::kOnlyMoves : 0U))};
  return {load(
      tiles_, element_of(operation.results[0]), from,
      tile_of(operation.optional_operand(2)), is_volatile)};
}

TileList Translator::write_store(const Operation& operation) {
  const Value* value = operation.operands.at(1);
  store(
      tiles_,
      {value->type.shape, tile_of(operation.operands[0]),
       tile_of(operation.optional_operand(2)),
       add_site(operation, Site::kWrites)},
      tile_of(value));
  return {};
}

// Every one is sequentially consistent, which serves any weaker order too.
TileList Translator::write_atomic(const Operation& operation) {
  const std::string& name = operation.name;
  const bool only_loads = name == "tt.atomic_load";
  const Element& element = element_of(
      only_loads ? operation.results.at(0) : operation.operands.at(1));
  const std::size_t mask_at = only_loads ? 1 : name == "tt.atomic_cas" ? 3 : 2;
  // MLIR numbers the orderings from 1: relaxed, acquire, release, and both.
  const bool releases = !only_loads && (!operation.attributes.contains("sem") ||
                                        operation.number("sem") > 2);
  const std::string site = add_site(
      operation, Site::kRelaxed | Site::kOnlyMoves |
                     (only_loads ? 0U : Site::kWrites) |
                     (releases ? Site::kReleases : 0U));
  return tiles_.map(
      operation.operands[0]->type.shape, tiles_of(operation.operands),
      elements_of(operation.results), [&](const TileList& it) {
        const auto text = [&](std::size_t at) {
          return tiles_.text_of(it.at(at));
        };
        Code& code = tiles_.code;
        const Tile* old = tiles_.define(element, "0");
        code.add(
            "if (" + (mask_at < it.size() ? text(mask_at) : "true") + ") {");
        if (!site.empty()) {
          code.add(
              "watch_element(" +
              joined({text(0), std::to_string(element.bytes), "0", site}) +
              ");");
        }
        const std::string typed = "<" + element.holder + ">(";
        code.add(
            old->text + " = " +
            (name == "tt.atomic_cas" ? "compare_and_swap" + typed +
                                           joined({text(0), text(1), text(2)})
                                     : "load_atomically" + typed + text(0)) +
            ");");
        if (name == "tt.atomic_rmw" || name == "tt.atomic_store") {
          const std::string wanted = spell(
              name == "tt.atomic_rmw" ? formula_of_atomic(operation) : "#1",
              element, {{old->text, &element}, {text(1), &element}});
          code.add(
              "while (!has_replaced" + typed +
              joined({text(0), old->text, wanted}) + ")) {}");
        }
        code.add("}");
        return TileList{old};
      });
}

TileList Translator::write_poll(const Operation& operation) {
  spins_ = true;
  TileList inputs = tiles_of(operation.operands);
  inputs.resize(3, tiles_.literal(element_named("i64"), "-1"));
  const std::string site =
      add_site(operation, Site::kRelaxed | Site::kOnlyMoves);
  const std::string formula =
      "(" +
      (site.empty() ? "" : "watch_element($0, sizeof($1), 0, " + site + "), ") +
      "poll($0, sizeof($1), $1, $2))";
  const Element& result = element_of(operation.results.at(0));
  return tiles_.map(
      operation.type().shape, inputs, {&result}, [&](const TileList& it) {
        return TileList{tiles_.compute(result, formula, it)};
      });
}

TileList Translator::write_assert(const Operation& operation) {
  const auto [file, line] = module_.source_of(operation);
  const Words arguments{
      spell_string(operation.text("message")), spell_string(file),
      std::to_string(line), spell_string(module_.kernel().text("sym_name"))};
  tiles_.for_each(
      operation.operands.at(0)->type.shape, tiles_of(operation.operands), {},
      [&](const TileList& it) {
        tiles_.code.add(
            "if (!" + tiles_.text_of(it[0]) + ") kernels::fail_assertion(" +
            joined(arguments) + ");");
        return TileList{};
      });
  return {};
}

TileList Translator::write_print(const Operation& operation) {
  const std::string prefix = operation.text("prefix");
  if (operation.operands.empty()) {
    tiles_.code.add("print_prefix(" + spell_string(prefix) + ");");
  }
  for (std::size_t at = 0; at < operation.operands.size(); ++at) {
    const Type& type = operation.operands[at]->type;
    const std::string which = operation.operands.size() > 1
                                  ? "(operand " + std::to_string(at) + ") "
                                  : "";
    const std::string value = printed_as(
        type, operation.attribute("hex") == "true",
        operation.numbers("isSigned").at(at) != 0);
    std::string sizes;
    for (const std::int64_t size : type.shape) {
      sizes += std::to_string(size) + ", ";
    }
    const TileList inputs{
        tile_of(operation.operands[at]),
        tiles_.range(dense_strides(type.shape))};
    tiles_.for_each(type.shape, inputs, {}, [&](const TileList& it) {
      const Words arguments{
          spell_string(prefix + which), "shape", tiles_.text_of(it[1]),
          spell(
              value, element_named("i64"),
              {{tiles_.text_of(it[0]), it[0]->element}})};
      tiles_.code.add(
          "{ const I64 shape[] = {" + sizes + "0}; print_element(" +
          joined(arguments) + "); }");
      return TileList{};
    });
  }
  return {};
}

}  // namespace uncuda::triton
