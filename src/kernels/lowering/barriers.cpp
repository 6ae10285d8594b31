#include "kernels/lowering/barriers.h"

namespace uncuda::lowering {

std::set<Value> after_conditional_barriers(const Flow& flow) {
  std::set<const Piece*> certain;
  for (const Piece* piece = flow.pieces[0];
       piece != nullptr && certain.insert(piece).second;) {
    piece = piece->post_dominator;
  }
  std::set<Value> found;
  bool is_after = false;
  for (const Piece* piece : flow.pieces) {
    is_after = is_after || (is_barrier(piece) &&
                            (piece->depth != 0 || !certain.contains(piece)));
    if (is_after && piece->depth == 0) {
      found.insert(piece->code.begin(), piece->code.end());
    }
  }
  return found;
}

std::vector<Values> phases_of(const Flow& flow) {
  std::vector<Values> phases;
  for (const Piece* start : flow.pieces) {
    if (start != flow.pieces[0] && !is_barrier(start)) {
      continue;
    }
    Values& code = phases.emplace_back();
    std::set<const Piece*> seen;
    for (std::vector waiting{start}; !waiting.empty();) {
      const Piece* piece = waiting.back();
      waiting.pop_back();
      code.insert(code.end(), piece->code.begin(), piece->code.end());
      for (const Piece* next : piece->successors) {
        if (!is_barrier(next) && seen.insert(next).second) {
          waiting.push_back(next);
        }
      }
    }
  }
  return phases;
}

}  // namespace uncuda::lowering
