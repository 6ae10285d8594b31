// The places at which a watched kernel uses memory. It compiles as C++17.
#pragma once

#include <stdint.h>  // NOLINT(modernize-deprecated-headers): it is quicker.

namespace uncuda::checks {

struct Site {
  enum Flag : uint32_t {
    kWrites = 1,
    // Atomic or volatile. Two such accesses never race.
    kRelaxed = 2,
    // What its block did before is visible to whoever then reads an atomic.
    // Only Triton's sites have it.
    kReleases = 4,
    // A read whose value is only stored again.
    kOnlyMoves = 8,
    // All threads that get here must have passed the same barriers.
    kAfterBarrier = 16,
    // The origin that comes with an access is one of these, or else null.
    kFromArgument = 32,
    kFromShared = 64,
    // Its kernel has no memory but the device's global memory.
    kIsGlobal = 128,
    // The value that comes with a write is its bits, or else their address.
    kHasBits = 256,
    // A read of a shared variable that barriers keep apart from all its writes.
    kIsQuiet = 512,
  };

  uint32_t flags;
  // 0 if it varies.
  uint32_t bytes;
  uint32_t alignment;
  // Of the shared variable, or 0 for the launch's dynamic shared memory.
  uint32_t origin_bytes;
  // "file:line".
  const char* place;
};

// In place of the stride between the addresses of a gang's threads, it says
// that the address is that of an array of them.
inline constexpr int64_t kScattered = INT64_MIN;

struct Sites {
  const Site* all;
  uint64_t count;
  // The offsets among the arguments of all pointers that the kernel writes
  // through, with a last one of -1. Null if it may write elsewhere.
  const int64_t* written;
};

}  // namespace uncuda::checks
