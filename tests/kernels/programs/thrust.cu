// needs: cccl
// flags: -DNDEBUG
// Thrust's vectors, policies and algorithms, and libcu++'s atomics, barriers and pipelines.
#include <cooperative_groups.h>
#include <thrust/complex.h>
#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/execution_policy.h>
#include <thrust/host_vector.h>
#include <thrust/reduce.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>
#include <thrust/transform.h>

#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/pipeline>
#include <cuda/std/array>
#include <cuda/std/cmath>
#include <cuda/std/optional>
#include <numeric>

#include "expect.cuh"

constexpr int kCount = 50'021, kThreads = 64;

void algorithms() {
  cudaStream_t stream;
  EXPECT_OK(cudaStreamCreate(&stream));
  thrust::device_vector<int> keys(kCount), values(kCount), odd(kCount);
  thrust::sequence(values.begin(), values.end());
  // The count is a prime, so this is a permutation.
  thrust::transform(values.begin(), values.end(), keys.begin(),
                    [] __host__ __device__(int at) { return at * 777 % kCount; });
  thrust::sort_by_key(thrust::cuda::par.on(stream), keys.begin(), keys.end(), values.begin());
  const thrust::host_vector<int> order = values;
  bool is_right = true;
  for (int at = 0; at < kCount; ++at) is_right &= order[at] * 777 % kCount == at;
  EXPECT(is_right);

  const auto end = thrust::copy_if(keys.begin(), keys.end(), odd.begin(),
                                   [] __device__(int key) { return key % 2 == 1; });
  EXPECT(end - odd.begin() == kCount / 2 && odd[20'000] == 40'001);
  const int* raw = thrust::raw_pointer_cast(odd.data());
  EXPECT(thrust::reduce(thrust::device, raw, raw + kCount / 2) == (kCount / 2) * (kCount / 2));
}

__global__ void in_one_thread(float* out) {
  cuda::std::array<int, 4> numbers{3, 1, 4, 2};
  thrust::sort(thrust::seq, numbers.begin(), numbers.end());
  const cuda::std::optional<float> root = cuda::std::sqrt(float(numbers[3]));
  *out = *root + thrust::norm(thrust::conj(thrust::complex<float>(3, 4)));
}

__global__ void count_threads(int* total, float* half) {
  cuda::atomic_ref<int, cuda::thread_scope_device>(*total).fetch_add(1, cuda::memory_order_relaxed);
  cuda::atomic_ref<float>(*half) += 0.5f;
}

// Each thread reads what another has copied.
__global__ void reverse_twice(const int* in, int* by_barrier, int* by_pipeline) {
  __shared__ int first[kThreads], second[kThreads];
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 1> state;
  const auto block = cooperative_groups::this_thread_block();
  if (threadIdx.x == 0) init(&barrier, kThreads);
  block.sync();
  cuda::memcpy_async(block, first, in, sizeof first, barrier);
  barrier.arrive_and_wait();
  by_barrier[threadIdx.x] = first[kThreads - 1 - threadIdx.x];

  auto pipeline = cuda::make_pipeline(block, &state);
  for (int round = 0; round < 2; ++round) {
    pipeline.producer_acquire();
    cuda::memcpy_async(block, second, in + round * kThreads, sizeof second, pipeline);
    pipeline.producer_commit();
    pipeline.consumer_wait();
    by_pipeline[threadIdx.x] += second[kThreads - 1 - threadIdx.x];
    pipeline.consumer_release();
  }
}

int main() {
  algorithms();
  float* reals = managed<float>(2);
  int *total = managed<int>(), *in = managed<int>(2 * kThreads), *out = managed<int>(2 * kThreads);
  std::iota(in, in + 2 * kThreads, 0);
  in_one_thread<<<1, 1>>>(reals);
  count_threads<<<50, kThreads>>>(total, reals + 1);
  reverse_twice<<<1, kThreads>>>(in, out, out + kThreads);
  EXPECT_OK(cudaDeviceSynchronize());
  EXPECT(reals[0] == 27);
  EXPECT(*total == 50 * kThreads && reals[1] == 25 * kThreads);
  for (int at = 0; at < kThreads; ++at) {
    EXPECT(out[at] == kThreads - 1 - at && out[kThreads + at] == 2 * out[at] + kThreads);
  }
  return passed();
}
