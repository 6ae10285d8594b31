#include "kernels/engine/warp.h"

#include <algorithm>
#include <cstdio>

namespace uncuda::kernels {

// The lanes among `waiting` that have the least key.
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

void Warp::report_deadlock(unsigned number) const {
  const unsigned lanes = alike(exchanging);
  const unsigned lane = std::countr_zero(lanes);
  threadIdx = index_of_rank((number * warpSize) + lane, blockDim);
  std::array<char, 200> text{};
  std::snprintf(
      text.data(), text.size(),
      "a barrier can never complete: in warp %u, lanes 0x%x wait for the mask "
      "0x%x, whose other lanes wait at __syncthreads or with another mask",
      number, lanes, keys[lane]);
  fault(text.data());
}

}  // namespace uncuda::kernels
