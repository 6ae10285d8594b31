#include "kernels/lowering/exchanges.h"

#include "kernels/engine/warp.h"
#include "kernels/lowering/hints.h"

namespace uncuda::lowering {
namespace {

using kernels::kNoSlot;
using kernels::Wait;
using kernels::WaitSite;

constexpr unsigned kSlotAlignment = 64;

template <typename OfLane>
Value by_lane(const OfLane& of_lane) {
  Values lanes;
  for (unsigned lane = 0; lane < warpSize; ++lane) {
    lanes.push_back(i32(of_lane(lane)));
  }
  return ConstVector(lanes.data(), lanes.size());
}

Value in_all_lanes(unsigned value) {
  return by_lane([value](unsigned) { return value; });
}

// Each lane's result, from the vector of their values.
Value exchange_vector(Builder& code, const WaitSite& site, Value values) {
  Value zeros = in_all_lanes(0);
  if (site.kind == Wait::kConverge) {
    return in_all_lanes(~0U);
  }
  if (site.kind == Wait::kBallot) {
    Value votes = code.binary(
        kAnd,
        code.cast(kBitCast, code.compare(kNe, values, zeros), integer(32)),
        i32(site.mask.constant));
    Value first = BuildInsertElement(code, zeros, votes, i32(0), "");
    return BuildShuffleVector(code, first, zeros, zeros, "");
  }
  Value sources = by_lane([&site](unsigned lane) {
    const unsigned source = kernels::source_lane(
        site.kind, lane, site.operand.constant, site.width.constant);
    return (site.mask.constant >> source & 1) != 0 ? source : warpSize;
  });
  return BuildShuffleVector(code, values, zeros, sources, "");
}

}  // namespace

void write_exchange(
    Builder& code, const WaitSite& site, Value in_memory, const Gang& gang) {
  if (site.result_slot == kNoSlot) {
    return;
  }
  if (site.kind == Wait::kMatch || site.mask.slot != kNoSlot ||
      site.operand.slot != kNoSlot || site.width.slot != kNoSlot) {
    code.call(
        "uncuda_exchange", nothing(),
        {in_memory, gang.slots, gang.begin, gang.end});
    return;
  }
  Block before = code.block();
  Block loop = code.new_block("warp");
  code.jump(loop);
  code.go_to(loop);
  Value first = code.phi(integer(64));
  const auto lanes_in = [&](std::uint32_t slot) {
    return code.element(integer(32), code.offset(gang.slots, slot), first);
  };
  Value values = in_all_lanes(site.value.constant);
  if (site.value.slot != kNoSlot) {
    values = code.load(TypeOf(values), lanes_in(site.value.slot));
    SetAlignment(values, kSlotAlignment);
  }
  SetAlignment(
      code.store(
          exchange_vector(code, site, code.freeze(values)),
          lanes_in(site.result_slot)),
      kSlotAlignment);
  Value next = code.binary(kAdd, first, warpSize);
  end_short_loop(code, before, first, gang.begin, next, gang.end);
}

}  // namespace uncuda::lowering
