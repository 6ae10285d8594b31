// What every random kernel starts from. The program launches each kernel in
// several shapes, and prints a hash of the memory after each launch.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

namespace cg = cooperative_groups;
using i8 = signed char;
using u8 = unsigned char;
using i16 = short;
using u16 = unsigned short;
using i32 = int;
using u32 = unsigned;
using i64 = long long;
using u64 = unsigned long long;

// The parts of the output, in words. The first has four rows of `total`.
enum : int {
  kMaxThreads = 2048,
  kResults = 4 * kMaxThreads,
  kQuads = kResults + kMaxThreads,
  kBlockRows = kQuads + 4 * kMaxThreads,
  kWarpRows = kBlockRows + 3 * kMaxThreads,
  kScratch = kWarpRows + 4 * kMaxThreads,
  kCounters = kScratch + 2 * kMaxThreads,
  kWords = kCounters + 64,
};

struct Options {
  i8 small;
  i64 large;
  u16 table[4];
};

union Pieces {
  u64 whole;
  i32 words[2];
  u16 halves[4];
  i8 bytes[8];
};

// `a` and `b` are equal, `n` is at most 4 * total, and `u` is within +-100.
#define PARAMETERS const i32 *in, u32 *a, u32 *b, i32 n, i32 u, Options o
#define ARGUMENTS in, a, b, n, u, o

extern __shared__ u64 dynamic_shared[];

template <typename T>
__device__ void exchange(T& x, T& y) {
  const T old = x;
  x = y;
  y = old;
}

template <typename Function, typename... Arguments>
__device__ auto call(Function function, Arguments&&... arguments) {
  return function(arguments...);
}

__device__ u32 match_all(u32 mask, i32 value) {
  int all_match;
  const u32 lanes = __match_all_sync(mask, value, &all_match);
  return lanes + all_match;
}

struct Shape {
  dim3 grid, block;
};

// The first seven have one dimension.
const Shape kShapes[] = {
    {3, 1},          {37, 7},           {2, 32},
    {35, 33},        {3, 96},           {2, 256},
    {1, 1024},       {{2, 2}, {5, 3}},  {{2, 1, 2}, {16, 4}},
    {1, {33, 3, 2}}, {2, {8, 2, 5}},    {{18, 2}, {3, 7}},
    {1, {64, 3}},    {{1, 2}, {1, 40}}, {2, {48, 2}},
};

void launch_all(int seed, int dimensions, void (*kernel)(PARAMETERS)) {
  u64 state = seed;
  const auto random = [&] {
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return u32(state >> 32);
  };
  i32* in;
  u32* out;
  cudaMallocManaged(&in, 4 * kMaxThreads * sizeof *in);
  cudaMallocManaged(&out, kWords * sizeof *out);
  for (int at = 0; at < (dimensions == 1 ? 7 : 15); ++at) {
    const auto [grid, block] = kShapes[at];
    const u32 total = grid.x * grid.y * grid.z * block.x * block.y * block.z;
    // Runs of equal values make some conditions on data agree across a warp.
    const u32 run = random() % 2 ? 1 : 45, kept = random() % 2 ? ~0U : 63;
    for (u32 i = 0; i < 4 * kMaxThreads; ++i)
      in[i] = i % run == 0 ? random() & kept : in[i - 1];
    memset(out, 1, kWords * sizeof *out);
    const i32 n = random() % (4 * total + 1), u = i32(random() % 201) - 100;
    const Options o{i8(random()), i64(state), {u16(random()), 0, 7, 65535}};
    kernel<<<grid, block, 1025 * sizeof(u64)>>>(in, out, out, n, u, o);
    const int error = cudaDeviceSynchronize() | cudaGetLastError();
    u64 hash = 0;
    for (int i = 0; i < kWords; ++i)
      hash = (hash ^ hash >> 29 ^ out[i]) * 0x9E3779B97F4A7C15ULL;
    printf(
        "%d: block %ux%ux%u, n %d, u %d: %s %016llx\n", seed, block.x, block.y,
        block.z, n, u, error == 0 ? "hash" : "failed", hash);
    fflush(stdout);
  }
}

// In a process of its own, so that a crash or a hang names its kernel.
void run(int seed, int dimensions, void (*kernel)(PARAMETERS)) {
  if (fork() == 0) {
    alarm(20);
    launch_all(seed, dimensions, kernel);
    _exit(0);
  }
  int status = -1;
  wait(&status);
  printf("%d: %s, status %d\n", seed, status == 0 ? "ended" : "failed", status);
  fflush(stdout);
}
