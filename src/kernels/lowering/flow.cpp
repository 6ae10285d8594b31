#include "kernels/lowering/flow.h"

#include <algorithm>
#include <queue>
#include <set>

#include "kernels/lowering/reach.h"

namespace uncuda::lowering {
namespace {

using Edges = std::vector<Piece*> Piece::*;

void link(Piece* from, Piece* to) {
  from->successors.push_back(to);
  to->predecessors.push_back(from);
}

std::vector<Piece*> reverse_postorder(Piece* root, Edges forward) {
  std::vector<Piece*> finished;
  std::set<Piece*> seen{root};
  std::vector<std::pair<Piece*, std::size_t>> path{{root, 0}};
  while (!path.empty()) {
    auto& [piece, taken] = path.back();
    const auto& edges = piece->*forward;
    if (taken == edges.size()) {
      finished.push_back(piece);
      path.pop_back();
    } else if (
        Piece* next = edges[edges.size() - ++taken]; seen.insert(next).second) {
      path.emplace_back(next, 0);
    }
  }
  std::ranges::reverse(finished);
  return finished;
}

// By the method of Cooper, Harvey and Kennedy. It overwrites `order`.
void find_dominators(
    const std::vector<Piece*>& pieces, Edges backward, Piece* Piece::* result) {
  for (std::size_t at = 0; at < pieces.size(); ++at) {
    pieces[at]->order = at;
  }
  const auto common = [result](Piece* one, Piece* other) {
    while (one != other) {
      Piece*& later = one->order > other->order ? one : other;
      later = later->*result;
    }
    return one;
  };
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (Piece* piece : pieces) {
      Piece* found = nullptr;
      for (Piece* before : piece->*backward) {
        if (before == pieces[0] || before->*result != nullptr) {
          found = found == nullptr ? before : common(found, before);
        }
      }
      has_changed |= std::exchange(piece->*result, found) != found;
    }
  }
}

bool dominates(const Piece* one, const Piece* other) {
  while (other->order > one->order) {
    other = other->dominator;
  }
  return one == other;
}

}  // namespace

bool Piece::has_effect() const {
  return kind == kWait || kind == kTrap ||
         std::ranges::any_of(code, lowering::has_effect);
}

bool is_barrier(const Piece* piece) {
  using kernels::Wait;
  return piece->kind == Piece::kWait &&
         kind_of_wait(piece->subject).value_or(Wait::kYield) <= Wait::kCount;
}

Flow::Flow(Value function) {
  cut(function);
  find_dominators(
      reverse_postorder(&store_[0], &Piece::predecessors), &Piece::successors,
      &Piece::post_dominator);
  pieces = reverse_postorder(&store_[1], &Piece::successors);
  find_dominators(pieces, &Piece::predecessors, &Piece::dominator);
  find_loops();
  put_in_order();
}

Piece* Flow::add(Piece::Kind kind, Block origin, Piece* after) {
  Piece* piece = &store_.emplace_back(Piece{kind, origin});
  if (after != nullptr) {
    link(after, piece);
  }
  return piece;
}

// The end comes first in the store, and the start next.
void Flow::cut(Value function) {
  Piece* const end = add(Piece::kEnd, nullptr);
  std::map<Block, Piece*> starts;
  std::queue<Block> waiting;
  const auto start_of = [&](Block block) {
    Piece*& start = starts[block];
    if (start == nullptr) {
      start = add(Piece::kCode, block);
      waiting.push(block);
    }
    return start;
  };
  for (start_of(GetFirstBasicBlock(function)); !waiting.empty();
       waiting.pop()) {
    Block block = waiting.front();
    Piece* piece = starts[block];
    Values code = instructions(block);
    Value last = code.back();
    code.pop_back();
    bool follows_effect = false;
    for (Value instruction : code) {
      if (is_wait(instruction)) {
        piece = add(Piece::kWait, block, piece);
        piece->subject = instruction;
        piece = add(Piece::kCode, block, piece);
        follows_effect = false;
        continue;
      }
      if (is_watch(instruction)) {
        piece = add(Piece::kCode, block, piece);
      }
      if (has_effect(instruction)) {
        follows_effect = true;
      } else if (
          !is_speculatable(instruction) &&
          std::exchange(follows_effect, false)) {
        piece = add(Piece::kCode, block, piece);
      }
      piece->code.push_back(instruction);
    }
    if (opcode(last) == kRet) {
      link(piece, end);
    } else if (opcode(last) == kUnreachable) {
      add(Piece::kTrap, block, piece);
    } else if (GetNumSuccessors(last) == 2) {
      piece = add(Piece::kDecision, block, piece);
      piece->subject = GetCondition(last);
    }
    for (unsigned at = 0; at < GetNumSuccessors(last); ++at) {
      link(add(Piece::kCode, block, piece), start_of(GetSuccessor(last, at)));
    }
  }
}

void Flow::find_loops() {
  for (Piece* header : pieces) {
    std::vector<Piece*> waiting;
    for (Piece* before : header->predecessors) {
      if (dominates(header, before)) {
        waiting.push_back(before);
      }
    }
    if (waiting.empty()) {
      continue;
    }
    std::set<Piece*> body{header};
    while (!waiting.empty()) {
      Piece* piece = waiting.back();
      waiting.pop_back();
      if (body.insert(piece).second) {
        std::ranges::copy(piece->predecessors, std::back_inserter(waiting));
      }
    }
    for (Piece* piece : body) {
      ++piece->depth;
    }
    loops.push_back({header, {body.begin(), body.end()}});
  }
}

void Flow::put_in_order() {
  std::map<Piece*, int> missing;
  for (Piece* piece : pieces) {
    for (Piece* next : piece->successors) {
      missing[next] += next->order > piece->order ? 1 : 0;
    }
  }
  const auto is_later = [](const Piece* one, const Piece* other) {
    return one->depth != other->depth ? one->depth < other->depth
                                      : one->order > other->order;
  };
  std::priority_queue<Piece*, std::vector<Piece*>, decltype(is_later)> ready;
  ready.push(pieces[0]);
  for (pieces.clear(); !ready.empty();) {
    Piece* piece = pieces.emplace_back(ready.top());
    ready.pop();
    for (Piece* next : piece->successors) {
      if (next->order > piece->order && --missing[next] == 0) {
        ready.push(next);
      }
    }
  }
  for (std::size_t at = 0; at < pieces.size(); ++at) {
    pieces[at]->order = at;
  }
  for (Loop& loop : loops) {
    std::ranges::sort(loop.pieces, {}, &Piece::order);
  }
}

Value incoming(Value phi, const Piece* from) {
  unsigned at = 0;
  while (GetIncomingBlock(phi, at) != from->origin) {
    ++at;
  }
  return GetIncomingValue(phi, at);
}

std::optional<kernels::Wait> kind_of_wait(Value call) {
  const auto kind = constant_of(GetOperand(call, 0));
  return kind ? std::optional(static_cast<kernels::Wait>(*kind)) : std::nullopt;
}

}  // namespace uncuda::lowering
