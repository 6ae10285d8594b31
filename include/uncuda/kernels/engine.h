// What translated CUDA code calls to run. It compiles as C++17.
//
// All threads of a block run on one thread of the host, so `__shared__` is
// thread-local. Launches have ended when they return.
#pragma once

#include <cstddef>
#include <cstdint>

struct uint3 {
  unsigned x, y, z;
};

struct dim3 {
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1)
      : x(x), y(y), z(z) {}
  constexpr dim3(uint3 from) : x(from.x), y(from.y), z(from.z) {}
  constexpr operator uint3() const {
    return {x, y, z};
  }

  unsigned x, y, z;
};

#ifdef __CUDA__
// uncuda-lower replaces these.
extern const __attribute__((device)) uint3 threadIdx;
extern const __attribute__((device)) uint3 blockIdx;
extern const __attribute__((device)) dim3 blockDim;
extern const __attribute__((device)) dim3 gridDim;
#else
// For device functions. A kernel's own body has faster, local ones.
extern __thread uint3 threadIdx;
extern __thread uint3 blockIdx;
extern __thread dim3 blockDim;
extern __thread dim3 gridDim;
#endif
inline constexpr int warpSize = 32;

namespace uncuda::kernels {

// The limits of the largest card, so that a launch sized for any card runs.
inline constexpr unsigned kMaxBlockThreads = 1024;
inline constexpr dim3 kMaxBlock{1024, 1024, 64};
inline constexpr dim3 kMaxGrid{0x7FFFFFFF, 65535, 65535};
inline constexpr std::size_t kMaxSharedBytes = std::size_t{227} * 1024;

// ---- On the host ----

// The calling thread's last cudaError_t.
int& last_error();

// Gives the next call of a kernel its configuration. The call then runs the
// grid, unless that is invalid. Any error is in `last_error` too.
extern "C" unsigned uncuda_push_configuration(
    dim3 grid, dim3 block, std::size_t shared_bytes, const void* stream);
int result_of_launch();

// How many blocks can run at once.
unsigned processor_count();

// ---- In a kernel ----

// Ends the launch with this message, as cudaErrorLaunchFailure.
[[noreturn]] void fault(const char* message);

void* dynamic_shared_memory();

struct BlockVote {
  // Threads that have not returned, and how many of them passed true.
  unsigned present;
  unsigned in_favour;
};

// `__syncthreads`.
BlockVote sync_block(bool vote = false);

struct WarpExchange {
  // The lanes of the mask that exist and have not returned.
  unsigned present;
  // By lane. Valid for those present, until the caller's next exchange.
  const std::uint64_t* values;
};

// Waits for the lanes in `mask`, which must all pass the same mask.
WarpExchange exchange_in_warp(unsigned mask, std::uint64_t value = 0);

// Waits until no lane of the warp can run. Returns those that wait at the same
// `site`, as `__activemask` does. The lowest site goes on first.
unsigned converge(int site = 0);

// The thread's place in its block.
inline unsigned thread_rank() {
  return (((threadIdx.z * blockDim.y) + threadIdx.y) * blockDim.x) +
         threadIdx.x;
}

inline unsigned lane_id() {
  return thread_rank() % warpSize;
}

// ---- For grid.h ----

struct Block {
  uint3 index;
  dim3 size;
  dim3 grid;
  // The threads along x. More than `size.x` if it stands for several blocks.
  unsigned width;
};

// Runs `count` blocks along x, from `first`.
using RunBlocks = void (*)(const void* closure, Block first, unsigned count);

// What a call of a kernel does. `run_traced` is null if `run` keeps `threadIdx`
// current, and otherwise a `run` that does.
void launch_configured(
    const char* name, RunBlocks run, RunBlocks run_traced, const void* closure,
    std::size_t closure_bytes);

// Runs `thread` for each thread of the current block. Once one has waited,
// each has a stack of its own.
void run_fibers(void (*thread)(const void*), const void* closure);

// Between these, the caller runs threads in order until the flag says that one
// has waited. The later ones are then run as `thread`.
const bool& begin_fibers(void (*thread)(const void*), const void* closure);
void end_fibers();

// ---- For what release 0.1.0 compiled ----

struct Kernel {
  const char* name;
  RunBlocks run;
  void (*destroy)(const void* closure);
  const void* closure;
};

// Keeps it for `launch`, where a fault throws std::runtime_error.
void set_pending(const Kernel& kernel);
void set_pending(const Kernel& kernel, std::size_t closure_bytes);
void launch(
    dim3 grid, dim3 block, std::size_t shared_bytes = 0,
    const void* stream = nullptr);

}  // namespace uncuda::kernels
