// The one function by which a thread waits for others. It compiles as C++17.
#pragma once

namespace uncuda::kernels {

enum class Wait : unsigned {
  // For the block. `kCount` gives the number of values that are not zero.
  kBarrier,
  kCount,
  // For the lanes in the mask, which must all pass the same mask.
  kWarpBarrier,
  kBallot,
  kMatch,
  kShuffle,
  kShuffleUp,
  kShuffleDown,
  kShuffleXor,
  // Until no lane of the warp can run. The mask is the number of a site, and
  // the lowest goes on first. Gives the lanes that wait at the same one.
  kConverge,
  // The same, and every other warp gets a turn first.
  kYield,
  // Until no other thread of the block can run.
  kSpin,
};

}  // namespace uncuda::kernels

// On fibers it is a call. Otherwise the kernel is cut here, and `kind` must be
// a constant. A shuffle's `operand` is its lane, distance or flipped bits.
extern "C" unsigned uncuda_wait(
    uncuda::kernels::Wait kind, unsigned mask = 0, unsigned value = 0,
    unsigned operand = 0, unsigned width = 0);
