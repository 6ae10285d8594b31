#include "kernels/engine/warp.h"

#include <algorithm>
#include <cstdio>
#include <utility>

#include "kernels/engine/residents.h"

namespace uncuda::kernels {

namespace {

[[noreturn]] void report_deadlock(const Warp& warp, unsigned number) {
  const unsigned lanes = warp.alike(warp.exchanging);
  const unsigned lane = std::countr_zero(lanes);
  threadIdx = index_of_rank((number * warpSize) + lane, blockDim);
  std::array<char, 200> text{};
  std::snprintf(
      text.data(), text.size(),
      "a barrier can never complete: in warp %u, lanes 0x%x wait for the mask "
      "0x%x, whose other lanes wait at __syncthreads or with another mask",
      number, lanes, warp.keys[lane]);
  fault(text.data());
}

}  // namespace

unsigned Warp::alike(unsigned waiting) const {
  unsigned key = ~0U;
  for (int lane = 0; lane < warpSize; ++lane) {
    key = std::min(key, (waiting >> lane & 1) != 0 ? keys[lane] : ~0U);
  }
  return lanes_with(keys.data(), key) & waiting;
}

void Warp::release(unsigned lanes) {
  for (unsigned rest = lanes; rest != 0; rest &= rest - 1) {
    keys[std::countr_zero(rest)] = lanes;
  }
  ready |= lanes;
  exchanging &= ~lanes;
  converging &= ~lanes;
}

bool Warp::resolve() {
  for (unsigned rest = exchanging; rest != 0;) {
    const unsigned lanes = alike(rest);
    if ((keys[std::countr_zero(lanes)] & alive & ~lanes) == 0) {
      release(lanes);
    }
    rest &= ~lanes;
  }
  if (ready == 0 && converging != 0) {
    release(alike(converging));
  }
  return ready != 0;
}

bool pass_barrier(std::span<Warp> warps) {
  const bool is_complete = std::ranges::none_of(warps, &Warp::spinning);
  if (!is_complete) {
    note_spinning();
  }
  for (Warp& warp : warps) {
    if (is_complete && warp.exchanging != 0) {
      report_deadlock(warp, &warp - warps.data());
    }
    warp.ready = is_complete ? warp.alive : std::exchange(warp.spinning, 0);
  }
  return is_complete;
}

}  // namespace uncuda::kernels
