#include <doctest/doctest.h>

#include <array>
#include <cstring>

#include "kernels/engine/gangs.h"

namespace uncuda::kernels {
namespace {

// Slots of masks, of values, and of results.
constexpr std::uint32_t kSlot = kMaxBlockThreads * sizeof(unsigned);
constexpr std::array<WaitSite, 2> kSites{{
    {Wait::kShuffleXor,
     {0, 0},
     {kSlot, 0},
     {kNoSlot, 2},
     {kNoSlot, 32},
     2 * kSlot,
     0},
    {Wait::kCount,
     {kNoSlot, 0},
     {2 * kSlot, 0},
     {kNoSlot, 0},
     {kNoSlot, 0},
     kSlot,
     0},
}};

// What the pass might make of this, if it split every gang into single threads:
//   int other = __shfl_xor_sync(0x55555555 << rank % 2, rank, 2);
//   out[rank] = 1000 * __syncthreads_count(other) + other;
void swap_and_count(Schedule* schedule, std::byte* slots) {
  unsigned* out = nullptr;
  std::memcpy(static_cast<void*>(&out), schedule->arguments, sizeof out);
  auto* masks = reinterpret_cast<unsigned*>(slots);
  auto* values = masks + kMaxBlockThreads;
  const auto* others = values + kMaxBlockThreads;
  constexpr std::size_t kBytes = sizeof(Frame) + (kEntryWords * 8UL);
  for (; schedule->next != schedule->last; schedule->next += kBytes) {
    const Frame gang = *reinterpret_cast<Frame*>(schedule->next);
    for (unsigned rank = gang.begin; rank < gang.end; ++rank) {
      if (gang.resume == kSites.size()) {
        out[rank] = (1000 * values[rank]) + others[rank];
        continue;
      }
      masks[rank] = 0x55555555U << (rank % 2);
      values[rank] = rank;
      *reinterpret_cast<Frame*>(schedule->last_parked) = {
          gang.resume + 1, rank, rank + 1, 0};
      schedule->last_parked += kBytes;
    }
  }
}

}  // namespace

TEST_CASE("parked gangs exchange by their masks, and count at a barrier") {
  const CompiledKernel kernel{
      "swap_and_count",
      reinterpret_cast<void (*)()>(swap_and_count),
      nullptr,
      kSites.data(),
      {Form::kGangs, 0, 0, sizeof(Frame) + (kEntryWords * 8UL), 3 * kSlot, 0}};
  for (const dim3 size : {dim3(4), dim3(12, 3, 3), dim3(1024)}) {
    for (const bool is_traced : {false, true}) {
      const unsigned threads = size.x * size.y * size.z;
      std::array<unsigned, kMaxBlockThreads> out{};
      const unsigned* argument = out.data();
      run_gangs(
          kernel, reinterpret_cast<const std::byte*>(&argument),
          {{}, size, 2, size.x}, 2, is_traced);
      for (unsigned rank = 0; rank < threads; ++rank) {
        REQUIRE(out[rank] == (1000 * (threads - 1)) + (rank ^ 2));
      }
    }
  }
}

}  // namespace uncuda::kernels
