#include "kernels/lowering/regions.h"

#include <algorithm>
#include <cstdlib>
#include <functional>

#include "kernels/lowering/reach.h"

namespace uncuda::lowering {
namespace {

struct Region {
  // Outside the region, unless it is a decision.
  Piece* entry = nullptr;
  Piece* exit = nullptr;
  std::set<Piece*> pieces = {};

  template <typename Test>
  bool has_any(const Test& test) const {
    return std::ranges::any_of(pieces, test);
  }

  bool is_closed() const {
    return !pieces.contains(entry) && !has_any([this](const Piece* piece) {
      return std::ranges::any_of(piece->predecessors, [this](Piece* before) {
        return before != entry && !pieces.contains(before);
      });
    });
  }

  // Takes in what follows `from`, up to the exit. False on meeting a wait.
  bool grow(Piece* from) {
    std::vector<Piece*> waiting = from->successors;
    while (!waiting.empty()) {
      Piece* piece = waiting.back();
      waiting.pop_back();
      if (piece == exit || !pieces.insert(piece).second) {
        continue;
      }
      if (piece->kind == Piece::kWait) {
        return false;
      }
      std::ranges::copy(piece->successors, std::back_inserter(waiting));
    }
    return from->kind != Piece::kWait;
  }

  void make_inner() const {
    entry->is_inner |= entry->kind == Piece::kDecision;
    for (Piece* piece : pieces) {
      piece->is_inner = true;
    }
  }
};

// The smallest region that has this decision, or this loop's header.
std::optional<Region> region_around(Piece* inside) {
  Region region{inside->kind == Piece::kDecision ? inside : inside->dominator};
  for (; region.entry != nullptr; region.entry = region.entry->dominator) {
    region.pieces.clear();
    Piece* from = region.entry;
    while (from != nullptr && from->kind != Piece::kEnd) {
      region.exit = from->post_dominator;
      if (from != region.entry) {
        region.pieces.insert(from);
      }
      if (!region.grow(from)) {
        return {};
      }
      if (region.entry != inside && !region.pieces.contains(inside)) {
        from = region.exit;
        continue;
      }
      if (region.exit != nullptr && region.is_closed()) {
        return region;
      }
      // An exit further on helps only if this one is in a loop of the region.
      const bool is_in_loop =
          region.exit != nullptr && region.exit->depth > region.entry->depth;
      from = is_in_loop ? region.exit : nullptr;
    }
  }
  return {};
}

bool waits(const Loop& loop) {
  return std::ranges::count(loop.pieces, Piece::kWait, &Piece::kind) != 0;
}

class Chooser {
 public:
  Chooser(Flow& flow, Shapes& shapes) : flow_(flow), shapes_(shapes) {}

  void run() {
    settle();
    if (std::ranges::count_if(flow_.pieces, [](const Piece* it) {
          return it->kind == Piece::kDecision && !it->is_inner;
        }) > kMostDecisions) {
      is_crowded_ = true;
      keep_loads_in_lanes();
      settle();
    }
  }

 private:
  // Each leads to loops of its own, and LLVM's time grows with their square.
  static constexpr int kMostDecisions = 100;

  // A common load after a store would start another loop.
  void keep_loads_in_lanes() {
    for (const Piece* piece : flow_.pieces) {
      for (Value instruction : piece->code) {
        if (opcode(instruction) == kLoad && piece->order != 0) {
          shapes_.keep_varying(instruction);
        }
      }
    }
  }

  void settle() {
    do {
      shapes_.find(flow_);
    } while (enclose_varying_decisions() || enclose_scattered_loops() ||
             enclose_short_branches());
  }

  bool enclose(Piece* inside) {
    if (inside->is_inner || hopeless_.contains(inside)) {
      return false;
    }
    const auto region = region_around(inside);
    if (region) {
      region->make_inner();
    } else {
      hopeless_.insert(inside);
    }
    return region.has_value();
  }

  // They would split a gang into single threads.
  bool enclose_varying_decisions() {
    bool has_enclosed = false;
    for (Piece* piece : flow_.pieces) {
      if (piece->kind == Piece::kDecision &&
          !shapes_.is_steady(piece->subject)) {
        has_enclosed |= enclose(piece);
      }
    }
    return has_enclosed;
  }

  // Whether neighbouring threads are further apart in memory than the turns of
  // one thread are likely to be.
  bool is_scattered(const Loop& loop) const {
    constexpr std::int64_t kCacheLine = 64;
    const auto is_near = [this](Value value) {
      const std::int64_t stride = std::abs(shapes_[value].stride);
      return stride != 0 && stride <= kCacheLine &&
             opcode(origin_of(value)) != kAlloca;
    };
    int scattered = 0;
    for (const Piece* piece : loop.pieces) {
      for (Value instruction : piece->code) {
        // The threads share out the loop, as in a grid-stride one.
        if (opcode(instruction) == kPhi && is_near(instruction)) {
          return false;
        }
        // The checks cost far less for a whole gang.
        scattered -= is_watch(instruction) ? 3 : 0;
        Value address = address_in(instruction);
        if (address != nullptr && !shapes_[address].is_common()) {
          scattered += is_near(address) ? -1 : 1;
        }
      }
    }
    return scattered > 0;
  }

  // Whether threads leave it one at a time, as from `for (j = 0; j < rank;
  // ++j)`.
  bool is_ragged(const Loop& loop) const {
    const auto creeps = [&loop](Value value) {
      value = opcode(value) == kZExt || opcode(value) == kSExt
                  ? GetOperand(value, 0)
                  : value;
      return opcode(value) == kPhi &&
             std::ranges::count(loop.header->code, value) != 0 &&
             std::ranges::any_of(operands(value), [](Value next) {
               const auto step = opcode(next) == kAdd
                                     ? constant_of(GetOperand(next, 1))
                                     : std::nullopt;
               return step == 1 || step == -1;
             });
    };
    return std::ranges::any_of(loop.pieces, [&](const Piece* piece) {
      return piece->kind == Piece::kDecision &&
             piece->successors[0]->depth != piece->successors[1]->depth &&
             opcode(piece->subject) == kICmp &&
             shapes_[piece->subject].varies() &&
             std::ranges::any_of(operands(piece->subject), creeps);
    });
  }

  bool enclose_scattered_loops() {
    bool has_enclosed = false;
    for (const Loop& loop : flow_.loops) {
      if (!waits(loop) && (is_scattered(loop) || is_ragged(loop))) {
        has_enclosed |= enclose(loop.header);
      }
    }
    return has_enclosed;
  }

  bool keeps_an_index_linear(const Piece* exit) const {
    return std::ranges::any_of(exit->code, [this](Value instruction) {
      return opcode(instruction) == kPhi && !shapes_[instruction].varies() &&
             (bits_of(TypeOf(instruction)) > 1 || is_pointer(instruction));
    });
  }

  // A masked load is cheaper than a split. A masked store is not, but in a loop
  // that never waits the parts of a gang would not be joined again.
  bool enclose_short_branches() {
    std::set<Piece*> never_joined;
    for (const Loop& loop : flow_.loops) {
      if (!waits(loop)) {
        never_joined.insert(loop.pieces.begin(), loop.pieces.end());
      }
    }
    bool has_enclosed = false;
    for (Piece* piece : flow_.pieces) {
      Region region{piece, piece->post_dominator};
      if (piece->kind != Piece::kDecision || piece->is_inner ||
          region.exit == nullptr || !region.grow(piece) ||
          !region.is_closed() || region.has_any([&](Piece* it) {
            return it->depth != piece->depth;
          })) {
        continue;
      }
      const bool has_effect = region.has_any(std::mem_fn(&Piece::has_effect));
      const bool splits = shapes_[piece->subject].varies();
      if (is_crowded_ ||
          (splits && never_joined.contains(piece) &&
           region.exit->depth == piece->depth) ||
          (!has_effect && !keeps_an_index_linear(region.exit))) {
        region.make_inner();
        has_enclosed = true;
      }
    }
    return has_enclosed;
  }

  Flow& flow_;
  Shapes& shapes_;
  std::set<const Piece*> hopeless_;
  bool is_crowded_ = false;
};

}  // namespace

void choose_inner_regions(Flow& flow, Shapes& shapes) {
  Chooser(flow, shapes).run();
}

}  // namespace uncuda::lowering
