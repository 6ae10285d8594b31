// The lanes of a warp that wait for each other, and what each gets from it.
#pragma once

#include <uncuda/kernels/engine.h>
#include <uncuda/kernels/waits.h>

#include <array>
#include <bit>
#include <span>

namespace uncuda::kernels {

constexpr uint3 index_of_rank(unsigned rank, dim3 block) {
  return {rank % block.x, rank / block.x % block.y, rank / block.x / block.y};
}

constexpr bool is_shuffle(Wait kind) {
  return kind >= Wait::kShuffle && kind <= Wait::kShuffleXor;
}

constexpr bool is_exchange(Wait kind) {
  return kind >= Wait::kWarpBarrier && kind <= Wait::kShuffleXor;
}

// The lane that a shuffle reads. With `kShuffleXor` that may be in an earlier
// group of `width` lanes, but not in a later one.
constexpr unsigned source_lane(
    Wait kind, unsigned lane, unsigned operand, unsigned width) {
  const unsigned within = (width - 1) % warpSize;
  operand %= warpSize;
  if (kind == Wait::kShuffle) {
    return (lane & ~within) | (operand & within);
  }
  if (kind == Wait::kShuffleUp) {
    return (lane & within) >= operand ? lane - operand : lane;
  }
  const unsigned source =
      kind == Wait::kShuffleDown ? lane + operand : lane ^ operand;
  return source <= (lane | within) ? source : lane;
}

template <typename Value>
unsigned lanes_with(const Value* values, unsigned wanted) {
  unsigned found = 0;
  for (int lane = 0; lane < warpSize; ++lane) {
    found |= values[lane] == wanted ? 1U << lane : 0;
  }
  return found;
}

// What an exchange among the lanes `present` gives. Reading any other lane is
// undefined in CUDA, and gives zero here.
template <typename Value>
unsigned exchanged(
    Wait kind, unsigned lane, unsigned present, const Value* values,
    unsigned operand, unsigned width) {
  if (is_shuffle(kind)) {
    const unsigned source = source_lane(kind, lane, operand, width);
    return (present >> source & 1) != 0 ? values[source] : 0;
  }
  return kind == Wait::kBallot  ? present & ~lanes_with(values, 0)
         : kind == Wait::kMatch ? present & lanes_with(values, values[lane])
                                : present;
}

// Each mask has a bit for every lane that it is true of.
struct Warp {
  unsigned alive;
  unsigned ready;
  unsigned exchanging;
  unsigned converging;
  unsigned spinning;
  // While a lane waits, its mask or site; afterwards, who took part.
  std::array<unsigned, warpSize> keys;

  // For when no lane is ready. False if none can become so.
  bool resolve();
  // The lanes among `waiting` that have the least key.
  unsigned alike(unsigned waiting) const;

 private:
  void release(unsigned lanes);
};

// For when no warp of a block can resolve. Makes ready the threads that spin,
// and then returns false; or else all, which are at a barrier. It is a fault if
// some are still exchanging.
bool pass_barrier(std::span<Warp> warps);

}  // namespace uncuda::kernels
