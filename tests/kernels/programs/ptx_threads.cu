// Inline PTX for lanes, memory and barriers. Each kernel counts what goes wrong.
// ways: loops fibers no-clang
// flags: -DA=1 -DB=2 -DC=3 -DD=4 -DF16
#include <cuda_pipeline.h>

#include "expect.cuh"

constexpr int kBlocks = 3, kThreads = 96;

__device__ unsigned shared_address(const void* pointer) {
  return __cvta_generic_to_shared(pointer);
}

__global__ void lanes(int* failed, int*) {
  const unsigned rank = threadIdx.x, own = rank % 32;
  unsigned lane, warp, below, block, other, is_valid;
  asm("{ .reg .u32 laneid; mov.u32 laneid, %%laneid; mov.u32 %0, laneid; mov.u32 %1, %warpid; }"
      : "=r"(lane), "=r"(warp));
  asm("mov.u32 %0, %%lanemask_lt; mov.u32 %1, %%ctaid.x;" : "=r"(below), "=r"(block));
  CHECK(lane == own && warp == rank / 32 && __popc(below) == own && block == blockIdx.x);
  asm("mov.u32 %0, %%smid; mov.u32 %1, %%nsmid; activemask.b32 %2;" : "=r"(block), "=r"(warp), "=r"(below));
  CHECK(block < warp && below >> own & 1);

  // A scan over segments of 8 lanes.
  unsigned sum = 1;
  for (int step = 1; step < 8; step *= 2) {
    asm volatile(
        "{ .reg .u32 r; .reg .pred p; shfl.sync.up.b32 r|p, %0, %1, 0x1800, -1;"
        "@p add.u32 %0, r, %0; }"
        : "+r"(sum) : "r"(step));
  }
  CHECK(sum == own % 8 + 1);
  asm volatile(
      "{ .reg .pred p; shfl.sync.down.b32 %0|p, %2, 3, 0x100F, -1; selp.u32 %1, 1, 0, p; }"
      : "=r"(other), "=r"(is_valid) : "r"(rank));
  CHECK(is_valid == (own % 16 < 13) && other == rank + 3 * is_valid);
  asm volatile("shfl.sync.bfly.b32 %0, %1, 5, 31, -1;" : "=r"(other) : "r"(rank));
  CHECK(other == (rank ^ 5));
  asm volatile("shfl.sync.idx.b32 %0, %1, 9, 0x181F, -1;" : "=r"(other) : "r"(rank));
  CHECK(other == rank / 8 * 8 + 1);
  asm volatile(
      "{ .reg .pred p; setp.lt.u32 p, %1, 4; vote.sync.ballot.b32 %0, !p, -1; }"
      : "=r"(other) : "r"(own));
  CHECK(other == 0xFFFFFFF0);
  asm volatile("match.any.sync.b32 %0, %1, -1;" : "=r"(other) : "r"(own / 16));
  CHECK(other == 0xFFFFU << (own & 16));
  asm volatile("redux.sync.add.u32 %0, %1, -1;" : "=r"(other) : "r"(own));
  CHECK(other == 496);
}

// `data` has the numbers from 0, and then three counters.
__global__ void memory(int* failed, int* data) {
  __shared__ alignas(16) int fixed[4 * kThreads];
  extern __shared__ int dynamic[];
  const int rank = threadIdx.x, mirror = kThreads - 1 - rank;
  int4 four;
  asm volatile("ld.global.nc.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4 + 16];"
               : "=r"(four.x), "=r"(four.y), "=r"(four.z), "=r"(four.w) : "l"(data + 4 * rank));
  CHECK(four.x == 4 * rank + 4 && four.w == 4 * rank + 7);
  asm volatile("ld.relaxed.gpu.s8 %0, [%1+4*255];" : "=r"(four.x) : "l"(data));
  CHECK(four.x == -1);

  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               ::"r"(shared_address(fixed + 4 * rank)), "l"(data + 4 * rank), "r"(rank % 2 ? 8 : 16));
  asm volatile("{ .reg .u64 a; cvta.to.shared.u64 a, %0; st.shared.u32 [a], %1; }"
               ::"l"(dynamic + rank), "r"(rank) : "memory");
  asm volatile("cp.async.commit_group; cp.async.wait_group %0; bar.sync 0;" ::"n"(0) : "memory");
  CHECK(fixed[4 * mirror + 1] == 4 * mirror + 1);
  CHECK(fixed[4 * mirror + 3] == (mirror % 2 ? 0 : 4 * mirror + 3));
  asm volatile("ld.shared.u32 %0, [%1];" : "=r"(four.x) : "r"(shared_address(dynamic) + 4 * mirror));
  CHECK(four.x == mirror && dynamic[mirror] == mirror);
  CHECK(__isShared(fixed + 9) && __isShared(dynamic) && !__isShared(data) && __isGlobal(data));

  __syncthreads();
  __pipeline_memcpy_async(dynamic + rank, data + mirror, 4);
  __pipeline_commit();
  __pipeline_wait_prior(0);
  CHECK(dynamic[rank] == mirror);

  asm volatile("red.release.gpu.global.add.s32 [%0], 2;" ::"l"(data + 1000));
  asm volatile("atom.global.max.s32 %0, [%1], %2;" : "=r"(four.x) : "l"(data + 1001), "r"(rank));
  CHECK(four.x < kThreads);
  asm volatile("red.global.add.noftz.f16x2 [%0], %1; membar.gl;" ::"l"(data + 1002), "r"(0x40003C00));
}

// No barrier parts the reads of one turn from the copies of the next.
__global__ void copies_after_reads(int* failed, int* data) {
  extern __shared__ int dynamic[];
  const int rank = threadIdx.x, mirror = kThreads - 1 - rank;
  for (int turn = 0; turn < data[3]; ++turn) {
    if (rank != data[turn]) {
      __pipeline_memcpy_async(dynamic + rank, data + 100 * turn + rank, 4);
    }
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
    CHECK(mirror == turn || dynamic[mirror] == 100 * turn + mirror);
  }
}

// With no wait for other threads.
__global__ void own_copy(int* failed, int* data) {
  __shared__ int own[kThreads];
  __pipeline_memcpy_async(own + threadIdx.x, data + 7, 4);
  __pipeline_commit();
  __pipeline_wait_prior(0);
  CHECK(own[threadIdx.x] == 7);
}

// The last warp makes numbers for the first, and the second takes no part.
__global__ void named_barriers(int* failed, int*) {
  __shared__ int made[32];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  for (int round = 0; round < 3; ++round) {
    if (warp == 2) {
      made[lane] = 100 * round + lane;
      asm volatile("bar.arrive 1, 64; bar.sync 2, 64;" ::: "memory");
    } else if (warp == 0) {
      asm volatile("bar.sync 1, %0;" ::"r"(64) : "memory");
      CHECK(made[31 - lane] == 100 * round + 31 - lane);
      asm volatile("bar.arrive 2, 64;" ::: "memory");
    }
  }
}

__global__ void memory_barriers(int* failed, int*) {
  __shared__ __mbarrier_t barrier;
  __shared__ int made[kThreads];
  const int rank = threadIdx.x, next = (rank + 40) % kThreads;
  if (rank == 0) {
    __mbarrier_init(&barrier, kThreads);
  }
  __syncthreads();
  for (int round = 0; round < 2; ++round) {
    made[rank] = round + rank;
    asm volatile(
        "{ .reg .pred done; mbarrier.arrive.shared.b64 _, [%0];"
        "WAIT%=: mbarrier.test_wait.parity.shared.b64 done, [%0], 0; @!done bra WAIT%=; }"
        ::"r"(shared_address(&barrier)) : "memory");
    CHECK(made[next] == round + next);
    const auto token = __mbarrier_arrive(&barrier);
    while (!__mbarrier_test_wait(&barrier, token)) {
    }
  }
}

int main() {
  int* failed = managed<int>();
  int* data = managed<int>(1003);
  for (int at = 0; at < 1000; ++at) {
    data[at] = at;
  }
  for (auto kernel : {lanes, memory, copies_after_reads, own_copy, named_barriers, memory_barriers}) {
    kernel<<<kBlocks, kThreads, 4 * kThreads>>>(failed, data);
    EXPECT_OK(cudaDeviceSynchronize());
    std::printf("the failed line is %d\n", *failed);
    EXPECT(*failed == 0);
  }
  // 288 and 576, as halves.
  EXPECT(data[1000] == 2 * 288 && data[1001] == 95 && data[1002] == 0x60805C80);
  return passed();
}
