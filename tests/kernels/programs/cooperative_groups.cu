// Groups within a block, and their collective functions.
// ways: loops fibers no-clang
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

#include <cassert>

#include "expect.cuh"

namespace cg = cooperative_groups;

constexpr int kThreads = 256;

// It is the same code for a block, a tile and a grid.
__device__ int sum_of_ranks(cg::thread_group group, int* scratch) {
  const int rank = group.thread_rank();
  scratch[rank] = rank;
  group.sync();
  int sum = 0;
  for (int at = 0; at < static_cast<int>(group.size()); ++at) {
    sum += scratch[at];
  }
  cg::sync(group);
  return sum;
}

__global__ void geometry(int* done) {
  __shared__ int scratch[40];
  const cg::thread_block block = cg::this_thread_block();
  const cg::grid_group grid = cg::this_grid();
  const unsigned t = block.thread_rank();
  assert(t == threadIdx.y * 20 + threadIdx.x && cg::group_size(block) == 40);
  assert(grid.thread_index().y == blockIdx.y * 2 + threadIdx.y);
  assert(grid.dim_threads().x == 60 && grid.num_blocks() == 6);
  assert(cg::thread_rank(grid) == grid.block_rank() * 40 + t);
  assert(!grid.is_valid() && cg::this_thread().size() == 1);
  assert(sum_of_ranks(block, scratch) == 780);
  // The last of these tiles has only 8 threads.
  const cg::thread_group tile = cg::tiled_partition(block, 16);
  assert(sum_of_ranks(tile, scratch + t / 16 * 16) == (t < 32 ? 120 : 28));
  block.barrier_wait(block.barrier_arrive());
  cg::invoke_one(block, [=](int step) { atomicAdd(done, step); }, 1);
}

__global__ void partitions(int* done) {
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const int lane = warp.thread_rank();
  const cg::coalesced_group side = cg::binary_partition(warp, lane >= 10);
  assert(side.size() == (lane >= 10 ? 22 : 10));
  assert(side.meta_group_rank() == (lane >= 10) && side.meta_group_size() == 2);
  assert(cg::binary_partition(warp, true).meta_group_size() == 1);
  // These labels differ only above their low 32 bits.
  const auto alike = cg::labeled_partition(warp, (2LL - lane % 3) << 40);
  assert(alike.thread_rank() == lane / 3 && alike.meta_group_size() == 3);
  assert(
      alike.meta_group_rank() == lane % 3 &&
      alike.shfl(lane, 1) == lane % 3 + 3);
  assert(cg::labeled_partition(warp, done + lane / 8).size() == 8);
  if (lane % 2 == 1) {
    const cg::coalesced_group odd = cg::coalesced_threads();
    assert(odd.size() == 16 && odd.ballot(lane < 4) == 3);
    assert(odd.match_any(lane / 8) == 15U << (lane / 8 * 4));
    assert(cg::reduce(odd, lane, cg::bit_and<int>()) == 1);
    assert(cg::exclusive_scan(odd, lane) == lane / 2 * (lane / 2));
    const cg::coalesced_group four = cg::tiled_partition(odd, 4);
    assert(four.meta_group_rank() == lane / 8);
    assert(cg::reduce(four, lane, cg::less<int>()) == lane / 8 * 8 + 1);
    const int ticket =
        cg::invoke_one_broadcast(odd, [=] { return atomicAdd(done, 1); });
    assert(odd.all(ticket == odd.shfl(ticket, 15)));
  }
}

__global__ void large_tiles(int* sums) {
  __shared__ cg::block_tile_memory<kThreads> memory;
  const cg::thread_block block = cg::this_thread_block(memory);
  const int t = block.thread_rank();
  const auto half = cg::tiled_partition<128>(block);
  const int rank = half.thread_rank();
  assert(rank == t % 128 && half.meta_group_rank() == t / 128);
  assert(cg::inclusive_scan(half, rank) == rank * (rank + 1) / 2);
  assert(cg::exclusive_scan(half, 2.0) == 2 * rank);
  assert(half.shfl(t, 70) == t - rank + 70);
  assert(half.any(t == 200) == (t >= 128) && half.all(t != 5) == (t >= 128));
  // Each tile waits a different number of times, and for its own threads only.
  const cg::thread_block_tile<64> quarter = cg::tiled_partition<64>(half);
  int sum = 0;
  for (int turn = 0; turn <= t / 64; ++turn) {
    sum += cg::reduce(quarter, turn + 1, cg::plus<int>());
  }
  cg::reduce_store_async(
      quarter, sums + t / 64, sum + t % 64, cg::greater<int>());
}

__global__ void copies(const int* from, int* to) {
  __shared__ int staged[kThreads];
  const cg::thread_block block = cg::this_thread_block();
  const int t = block.thread_rank();
  cg::memcpy_async(block, staged, from, sizeof staged);
  cg::wait(block);
  const auto tile = cg::tiled_partition<16>(block);
  cg::memcpy_async(
      tile, to + t / 16 * 16, 16, staged + (kThreads - 16 - t / 16 * 16), 15);
  cg::wait_prior<0>(tile);
}

int main() {
  int* done = managed<int>(4);
  geometry<<<dim3(3, 2), dim3(20, 2)>>>(done);
  EXPECT_OK(cudaDeviceSynchronize());
  EXPECT(*done == 6);
  partitions<<<2, 64>>>(done);
  EXPECT_OK(cudaDeviceSynchronize());
  EXPECT(*done == 10);

  int* sums = managed<int>(4);
  large_tiles<<<3, kThreads>>>(sums);
  EXPECT_OK(cudaDeviceSynchronize());
  for (int tile = 0; tile < 4; ++tile) {
    EXPECT(sums[tile] == 32 * (tile + 1) * (tile + 2) + 63);
  }

  int* from = managed<int>(kThreads);
  int* to = managed<int>(kThreads);
  for (int at = 0; at < kThreads; ++at) {
    from[at] = at + 1;
  }
  copies<<<1, kThreads>>>(from, to);
  EXPECT_OK(cudaDeviceSynchronize());
  EXPECT(to[0] == 241 && to[14] == 255 && to[15] == 0 && to[240] == 1);
  return passed();
}
