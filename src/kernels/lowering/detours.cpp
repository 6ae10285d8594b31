#include "kernels/lowering/detours.h"

#include <algorithm>

namespace uncuda::lowering {
namespace {

// The stretches from a decision up to `exit`, if nothing else leads into them,
// and each way through them has a loop over threads only as its last step.
std::set<const Stretch*> stretches_of(const Plan& plan, const Detour& detour) {
  std::set<const Stretch*> found{detour.decision};
  std::vector<const Stretch*> waiting{detour.decision};
  while (!waiting.empty()) {
    const Stretch* stretch = waiting.back();
    waiting.pop_back();
    const Piece& head = stretch->head();
    if (head.kind != Piece::kCode && head.kind != Piece::kDecision) {
      return {};
    }
    for (const Stretch* next : stretch->successors) {
      if (next == detour.exit) {
        continue;
      }
      if (next->head().order <= head.order || plan.has_lanes(*stretch)) {
        return {};
      }
      if (found.insert(next).second) {
        waiting.push_back(next);
      }
    }
  }
  const auto is_entered = [&](const Stretch* stretch) {
    return stretch != detour.decision &&
           std::ranges::any_of(stretch->head().predecessors, [&](Piece* from) {
             return !found.contains(&plan.stretch_of(from));
           });
  };
  return std::ranges::any_of(found, is_entered) ? decltype(found){} : found;
}

// Whether the parts have the same in common afterwards, whichever way they go.
bool keeps_common_values(const Plan& plan, const Detour& detour) {
  const Values& phis = detour.exit->head().code;
  return std::ranges::all_of(
      plan.in_frame(detour.exit->live_in), [&](Value value) {
        return std::ranges::count(phis, value) == 0 &&
               std::ranges::count(detour.decision->live_in, value) != 0;
      });
}

}  // namespace

std::map<const Stretch*, Detour> find_detours(const Plan& plan) {
  std::map<const Stretch*, Detour> detours;
  for (const Stretch& stretch : plan.stretches) {
    const Piece& head = stretch.head();
    if (head.kind != Piece::kDecision || head.post_dominator == nullptr ||
        detours.contains(&stretch)) {
      continue;
    }
    const Detour detour{&stretch, &plan.stretch_of(head.post_dominator)};
    if (&detour.exit->head() == head.post_dominator &&
        keeps_common_values(plan, detour)) {
      for (const Stretch* part : stretches_of(plan, detour)) {
        detours[part] = detour;
      }
    }
  }
  return detours;
}

}  // namespace uncuda::lowering
