// Intrinsics and runtime calls. A function that checks itself returns the line
// of a check that failed, or 0.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <cuda_profiler_api.h>
#include <device_launch_parameters.h>

#include <algorithm>
#include <cassert>
#include <cstdio>
#include <cstring>

using namespace std;
namespace cg = cooperative_groups;

__managed__ int failed_line;
#define CHECK(...)          \
  if (!(__VA_ARGS__)) {     \
    failed_line = __LINE__; \
  }
#define SELF_CHECKING(name, grid, block)          \
  __global__ void name##_kernel();                \
  extern "C" int name() {                         \
    failed_line = 0;                              \
    name##_kernel<<<grid, block>>>();             \
    CHECK(cudaDeviceSynchronize() == cudaSuccess) \
    return failed_line;                           \
  }                                               \
  __global__ void name##_kernel()

constexpr unsigned kAll = 0xFFFFFFFF;

SELF_CHECKING(warps, 2, dim3(8, 4, 2)) {
  const int lane = threadIdx.y * 8 + threadIdx.x;
  CHECK(__shfl_sync(kAll, lane + 0.5, 35) == 3.5)
  CHECK(__shfl_sync(kAll, lane, 9, 8) == lane / 8 * 8 + 1)
  CHECK(__shfl_up_sync(kAll, lane, 3, 8) == (lane % 8 < 3 ? lane : lane - 3))
  CHECK(
      __shfl_down_sync(kAll, -1LL * lane, 3, 16) ==
      -(lane % 16 > 12 ? lane : lane + 3))
  CHECK(__shfl_xor_sync(kAll, lane, 8, 8) == (lane & ~8))
  CHECK(__half2float(__shfl_xor_sync(kAll, half(lane), 1)) == (lane ^ 1))
  CHECK(__ballot_sync(kAll, lane % 4 == 1) == 0x22222222)
  CHECK(__any_sync(kAll, lane == 7) && !__all_sync(kAll, lane != 7))
  CHECK(__match_any_sync(kAll, lane / 8) == 0xFFU << (lane & 24))
  CHECK(__reduce_add_sync(kAll, lane) == 496)
  CHECK(__reduce_min_sync(kAll, 3 - lane) == -28)
  if (lane < 5) {
    CHECK(__activemask() == 31)
    CHECK(__shfl_sync(31, lane, 4) == 4)
  }
  __syncwarp();
  CHECK(__syncthreads_count(lane < 3) == 6)
  CHECK(__syncthreads_or(lane == 3) && !__syncthreads_and(lane == 3))
}

SELF_CHECKING(groups, 3, 64) {
  const cg::thread_block block = cg::this_thread_block();
  const cg::thread_block_tile<32> warp = cg::tiled_partition<32>(block);
  const auto tile = cg::tiled_partition<8>(warp);
  const int t = threadIdx.x, rank = t % 8;
  CHECK(cg::this_grid().thread_rank() == blockIdx.x * 64 + t)
  CHECK(warp.meta_group_rank() == t / 32 && warp.meta_group_size() == 2)
  CHECK(tile.meta_group_rank() == t % 32 / 8 && tile.thread_rank() == rank)
  CHECK(cg::reduce(warp, t, cg::greater<int>()) == (t | 31))
  CHECK(cg::reduce(tile, 1.0f * rank, cg::plus<float>()) == 28)
  CHECK(cg::inclusive_scan(tile, rank) == rank * (rank + 1) / 2)
  CHECK(cg::exclusive_scan(tile, 1) == rank)
  CHECK(tile.shfl_xor(make_int4(0, 0, 0, t), 1).w == (t ^ 1))
  CHECK(tile.ballot(rank > 5) == 0xC0)
  const auto alike = cg::binary_partition(warp, t % 2 == 0);
  CHECK(alike.size() == 16 && alike.shfl(t, 1) == (t & 33) + 2)
  cg::sync(block);
}

SELF_CHECKING(intrinsics, 1, 1) {
  static_assert(
      alignof(float4) == 16 && alignof(half2) == 4 && sizeof(int3) == 12);
  CHECK(min(-1, 1U) == 1 && max(2.5f, 1.0) == 2.5 && abs(-0.5f) == 0.5f)
  CHECK(fmaxf(NAN, 1) == 1 && fminf(1, NAN) == 1 && __saturatef(3) == 1)
  CHECK(__popc(0xF1) == 5 && __clz(0) == 32 && __ffs(8) == 4)
  CHECK(__brev(6) == 0x60000000 && __umulhi(1U << 31, 6) == 3)
  CHECK(__byte_perm(0x33221100, 0x77665544, 0x0527) == 0x00552277)
  CHECK(__dp4a(0x01FF0203, 0x01020304, 10) == 27 && __mul24(-2, 3) == -6)
  CHECK(__float2int_rn(2.5f) == 2 && __float2int_rd(-0.5f) == -1)
  CHECK(__float2int_rz(1e20f) == INT_MAX && __float2uint_rn(-3) == 0)
  CHECK(__float_as_int(1) == 0x3F800000)
  CHECK(fabs(erf(erfinv(0.999999)) - 0.999999) < 1e-14)
  CHECK(fabs(erfinv(-0.5) + 0.4769362762044699) < 1e-14)
  CHECK(sinpif(3) == 0 && cospif(1) == -1)
  // Rounding to float first would make ties of these.
  CHECK(__half_as_ushort(__double2half(1 + 0x1p-11 + 0x1p-40)) == 0x3C01)
  CHECK(
      __bfloat162float(
          __hfma(nv_bfloat16(7), nv_bfloat16(37), nv_bfloat16(-1e-30f))) == 258)
  CHECK(__half2float(__float2half_rz(1e6f)) == 65504)
  CHECK(__half_as_ushort(__float2half_rd(-1e-20f)) == 0x8001)
  half2 pair = __floats2half2_rn(1, 2);
  pair *= pair + __half2half2(half(1));
  CHECK(__low2float(pair) == 2 && pair.y == half(6))
}

struct Totals {
  float single;
  double wide;
  half2 halves;
  nv_bfloat16 brain;
  int most;
  unsigned ticket;
};

__global__ void atomics_kernel(Totals* totals) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(&totals->single, 1);
  atomicAdd_system(&totals->wide, i);
  atomicMax(&totals->most, i);
  atomicInc(&totals->ticket, 999);
  if (i % 1024 == 0) {
    atomicAdd(&totals->halves, __floats2half2_rn(1, 2));
    atomicAdd(&totals->brain, __float2bfloat16(1));
  }
}

extern "C" int atomics() {
  failed_line = 0;
  Totals* totals;
  cudaMallocManaged(&totals, sizeof *totals);
  cudaMemset(totals, 0, sizeof *totals);
  atomics_kernel<<<1024, 128>>>(totals);
  cudaDeviceSynchronize();
  CHECK(totals->single == 131072 && totals->wide == 65536.0 * 131071)
  CHECK(totals->most == 131071 && totals->ticket == 72)
  CHECK(__high2float(totals->halves) == 256 && float(totals->brain) == 128)
  cudaFree(totals);
  return failed_line;
}

__constant__ int weights[3];

template <typename T, int kScale>
__global__ void weigh(T* out) {
  const int block =
      (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const int thread =
      (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  out[block * blockDim.x * blockDim.y * blockDim.z + thread] +=
      kScale * (weights[threadIdx.z] + block);
}

extern "C" int runtime_calls() {
  failed_line = 0;
  const int given[] = {1, 20, 300};
  int *out, result[24 * 30];
  cudaStream_t stream;
  cudaEvent_t start, end;
  cudaStreamCreate(&stream);
  cudaEventCreate(&start);
  cudaEventCreate(&end);
  CHECK(cudaMemcpyToSymbol(weights, given, sizeof given) == cudaSuccess)
  CHECK(cudaMallocAsync(&out, sizeof result, stream) == cudaSuccess)
  cudaMemsetAsync(out, 0, sizeof result, stream);
  cudaEventRecord(start, stream);
  const dim3 grid(2, 3, 4), block(5, 2, 3);
  weigh<int, (4 >> 1)><<<grid, block, 0, stream>>>(out);
  void* arguments[] = {&out};
  CHECK(cudaLaunchKernel(weigh<int, 1>, grid, block, arguments, 0, stream) == 0)
  cudaEventRecord(end, stream);
  cudaMemcpy(result, out, sizeof result, cudaMemcpyDeviceToHost);
  for (int i = 0; i < 24 * 30; ++i) {
    CHECK(result[i] == 3 * (given[i % 30 / 10] + i / 30))
  }
  float elapsed = -1;
  CHECK(cudaEventElapsedTime(&elapsed, start, end) == 0 && elapsed >= 0)
  int threads = 0;
  cudaDeviceGetAttribute(&threads, cudaDevAttrMaxThreadsPerBlock, 0);
  CHECK(threads == 1024 && cudaGetLastError() == cudaSuccess)

  weigh<int, 1><<<1, threads + 1>>>(out);
  CHECK(
      strcmp(
          cudaGetErrorString(cudaPeekAtLastError()),
          "invalid configuration argument") == 0)
  CHECK(cudaGetLastError() == 9 && cudaGetLastError() == cudaSuccess)
  weigh<int, 1><<<0, 1>>>(out);
  CHECK(cudaGetLastError() == cudaErrorInvalidConfiguration)
  CHECK(cudaMemcpyToSymbol(weights, given, sizeof given, 4) != cudaSuccess)
  CHECK(cudaSetDevice(99) == cudaErrorInvalidDevice)
  CHECK(cudaFree(out) == cudaSuccess && cudaFree(result) != cudaSuccess)
  CHECK(cudaMalloc(&out, size_t{1} << 60) == cudaErrorMemoryAllocation)
  CHECK(
      strcmp(
          cudaGetErrorName(cudaGetLastError()), "cudaErrorMemoryAllocation") ==
      0)
  cudaEventDestroy(start);
  cudaEventDestroy(end);
  cudaStreamDestroy(stream);
  return failed_line;
}

template <typename T>
__global__ void round_kernel(const float* in, float* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) {
    out[i] = float(T(in[i]));
  }
}

#define ROUND_TO(name, T)                                               \
  extern "C" void round_to_##name(const float* in, float* out, int n) { \
    round_kernel<T><<<(n + 255) / 256, 256>>>(in, out, n);              \
  }
ROUND_TO(float16, half)
ROUND_TO(bfloat16, nv_bfloat16)
ROUND_TO(float8_e4m3fn, __nv_fp8_e4m3)
ROUND_TO(float8_e5m2, __nv_fp8_e5m2)
