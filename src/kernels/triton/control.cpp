// Loops, conditions, branches and calls. A function is written out at each
// call.
#include <algorithm>

#include "kernels/triton/translator.h"

namespace uncuda::triton {
namespace {

bool is_same_everywhere(const Value* value) {
  const Operation* it = value->definition;
  return it != nullptr &&
         (it->name == "tt.splat" || it->name == "arith.constant" ||
          (it->name == "tt.broadcast" &&
           is_same_everywhere(it->operands.at(0))));
}

bool advances_evenly(const Operation& loop, std::size_t carried);

// Whether it is `start` with one number added to all its elements.
bool is_advanced(const Value* value, const Value* start) {
  const Operation* it = value->definition;
  if (value == start || it == nullptr) {
    return value == start;
  }
  if (it->name == "scf.for") {
    const std::size_t at =
        std::ranges::find(it->results, value) - it->results.begin();
    return advances_evenly(*it, at) &&
           is_advanced(it->operands.at(3 + at), start);
  }
  return (it->name == "tt.addptr" || it->name == "arith.addi" ||
          it->name == "arith.subi") &&
         is_same_everywhere(it->operands.at(1)) &&
         is_advanced(it->operands[0], start);
}

bool advances_evenly(const Operation& loop, std::size_t carried) {
  const Block& body = *loop.regions.at(0).at(0);
  return is_advanced(
      body.operations.back()->operands.at(carried),
      body.arguments.at(1 + carried));
}

// Whether it reads what other program instances may change meanwhile.
bool watches(const Module& module, const Operation& outer) {
  bool is_found = false;
  outer.walk([&](const Operation& it) {
    is_found = is_found || it.name.starts_with("tt.atomic") ||
               it.name == "tt.elementwise_inline_asm" ||
               (it.name == "tt.load" && it.attribute("isVolatile") == "true") ||
               (it.name == "tt.call" && watches(module, module.callee_of(it)));
  });
  return is_found;
}

// Then it is not waiting, but taking tasks from a queue.
bool works_at_each_turn(const Operation& loop) {
  const Block& body = *loop.regions.back().at(0);
  return std::ranges::any_of(body.operations, [](const Operation* it) {
    return it->name == "tt.dot" ||
           (it->name == "tt.store" &&
            size_of(it->operands.at(1)->type.shape) > 1) ||
           (it->name == "scf.for" && works_at_each_turn(*it));
  });
}

// Whether assigning to the slots in turn could change it before it is read.
bool is_disturbed(const Tile* tile, const Slot& own, const Slots& slots) {
  return std::ranges::any_of(leaves_of({tile}), [&](const Tile* leaf) {
    const Place& read = leaf->place;
    return leaf->kind == Tile::kStored &&
           std::ranges::any_of(slots, [&](const Slot& slot) {
             return slot.place.pointer == read.pointer &&
                    (&slot != &own || read.strides != own.place.strides ||
                     read.offset != 0);
           });
  });
}

}  // namespace

Slots Translator::slots_for(const Values& values) {
  Slots slots;
  for (const Value* value : values) {
    const Element& element = element_of(value);
    if (size_of(value->type.shape) == 1) {
      slots.push_back(
          {value->type, tiles_.code.current().declare(element.holder)});
    } else {
      slots.push_back(
          {value->type, "", tiles_.allocate(element, value->type.shape)});
    }
  }
  return slots;
}

TileList Translator::read(const Slots& slots) {
  TileList tiles;
  for (const Slot& slot : slots) {
    const Element& element = element_named(slot.type.element);
    const Tile* held = slot.variable.empty()
                           ? tiles_.stored(element, slot.place)
                           : tiles_.variable(element, slot.variable);
    tiles.push_back(
        slot.start != nullptr
            ? tiles_.compute(element, kSum, {slot.start, held})
            : held);
  }
  return tiles;
}

// All at once, since each tile may read any slot.
void Translator::assign(const Slots& slots, const TileList& tiles) {
  TileList safe = tiles;
  for (std::size_t at = 0; at < slots.size(); ++at) {
    const Slot& slot = slots[at];
    const Tile*& tile = safe.at(at);
    if (slot.start != nullptr) {
      tile = tiles_.compute(
          *tile->element, kDifference,
          {tiles_.first_of(tile), tiles_.first_of(slot.start)});
    } else if (!slot.variable.empty()) {
      tile = tiles_.define(*tile->element, tiles_.text_of(tile));
    } else if (is_disturbed(tile, slot, slots)) {
      const Place copy = tiles_.allocate(*tile->element, slot.type.shape);
      tiles_.assign(copy, tile, slot.type.shape);
      tile = tiles_.stored(*tile->element, copy);
    }
  }
  for (std::size_t at = 0; at < slots.size(); ++at) {
    if (slots[at].variable.empty()) {
      tiles_.assign(slots[at].place, safe[at], slots[at].type.shape);
    }
  }
  for (std::size_t at = 0; at < slots.size(); ++at) {
    if (!slots[at].variable.empty()) {
      tiles_.code.add(
          slots[at].variable + " = " + tiles_.text_of(safe[at]) + ';');
    }
  }
}

const Operation& Translator::write_block(
    const Block& block, const TileList& arguments) {
  bind(block.arguments, arguments);
  for (std::size_t at = 0; at + 1 < block.operations.size(); ++at) {
    bind(block.operations[at]->results, write(*block.operations[at]));
  }
  return *block.operations.at(block.operations.size() - 1);
}

TileList Translator::write_region(
    const Region& region, const TileList& arguments) {
  if (region.size() <= 1) {
    return region.empty()
               ? TileList{}
               : tiles_of(write_block(*region[0], arguments).operands);
  }
  Code& code = tiles_.code;
  // The way out is under null.
  std::map<const Block*, std::pair<std::string, Slots>> targets;
  const auto jump = [&](const Block* to, const Values& values) {
    if (!targets.contains(to)) {
      targets[to] = {code.label(), slots_for(values)};
    }
    assign(targets[to].second, tiles_of(values));
    code.add("goto " + targets[to].first + ';');
  };
  const auto land = [&](const Block* block) {
    code.add(targets.at(block).first + ":;");
    return read(targets[block].second);
  };
  for (const Block* block : region) {
    const Operation& last =
        write_block(*block, block == region[0] ? arguments : land(block));
    if (last.name == "cf.cond_br") {
      const auto first = last.operands.begin() + 1;
      const auto middle = first + std::ssize(last.successors.at(0)->arguments);
      code.add("if (" + tiles_.text_of(tile_of(last.operands[0])) + ") {");
      jump(last.successors[0], {first, middle});
      code.add("}");
      jump(last.successors.at(1), {middle, last.operands.end()});
    } else if (last.name == "cf.br" || last.successors.empty()) {
      jump(
          last.successors.empty() ? nullptr : last.successors[0],
          last.operands);
    } else {
      throw Unsupported("the operation " + last.name);
    }
  }
  return land(nullptr);
}

TileList Translator::write_if(const Operation& operation) {
  const Slots results = slots_for(operation.results);
  tiles_.code.add(
      "if (" + tiles_.text_of(tile_of(operation.operands.at(0))) + ") {");
  assign(results, write_region(operation.regions.at(0), {}));
  tiles_.code.add("} else {");
  assign(results, write_region(operation.regions.at(1), {}));
  tiles_.code.add("}");
  return read(results);
}

TileList Translator::write_for(const Operation& operation) {
  const TileList given = tiles_of(operation.operands);
  Slots carried;
  for (std::size_t at = 0; at < operation.results.size(); ++at) {
    const Value* result = operation.results[at];
    // Such a tensor of pointers remains a sum, which a load can take apart.
    if (size_of(result->type.shape) > 1 && !element_of(result).is_float() &&
        advances_evenly(operation, at)) {
      carried.push_back(
          {result->type,
           tiles_.code.current().declare(element_of(result).holder),
           {},
           given.at(3 + at)});
    } else {
      carried.push_back(slots_for({result})[0]);
    }
  }
  assign(carried, {given.begin() + 3, given.end()});
  const Tile* index =
      tiles_.define(*given.at(0)->element, tiles_.text_of(given[0]));
  const std::string sign =
      operation.attributes.contains("unsignedCmp") ? "as_unsigned(" : "(";
  const std::string goes_on =
      sign + index->text + ") < " + sign + tiles_.text_of(given.at(1)) + ")";
  tiles_.code.repeat(
      "for (; " + goes_on + "; " + index->text +
          " += " + tiles_.text_of(given.at(2)) + ")",
      [&] {
        TileList arguments = read(carried);
        arguments.insert(arguments.begin(), index);
        assign(carried, write_region(operation.regions[0], arguments));
      });
  return read(carried);
}

TileList Translator::write_while(const Operation& operation) {
  const Slots tested = slots_for(operation.operands);
  const Slots results = slots_for(operation.results);
  assign(tested, tiles_of(operation.operands));
  tiles_.code.repeat("for (;;)", [&] {
    TileList passed = write_region(operation.regions.at(0), read(tested));
    const Tile* goes_on = passed.at(0);
    passed.erase(passed.begin());
    tiles_.code.add("if (!" + tiles_.text_of(goes_on) + ") {");
    assign(results, passed);
    tiles_.code.add("break; }");
    assign(tested, write_region(operation.regions.at(1), passed));
    if (watches(module_, operation) && !works_at_each_turn(operation)) {
      spins_ = true;
      tiles_.code.add("spin();");
    }
  });
  return read(results);
}

TileList Translator::write_call(const Operation& operation) {
  const Operation& callee = module_.callee_of(operation);
  if (!calling_.insert(&callee).second) {
    throw Unsupported("a function that calls itself");
  }
  TileList results =
      write_region(callee.regions.at(0), tiles_of(operation.operands));
  calling_.erase(&callee);
  return results;
}

}  // namespace uncuda::triton
