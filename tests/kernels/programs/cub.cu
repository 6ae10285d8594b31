// needs: cccl
// CUB's algorithms for warps, blocks and the device, against the standard library's.
#include <algorithm>
#include <cub/cub.cuh>
#include <numeric>
#include <random>
#include <vector>

#include "expect.cuh"

// Enough for several chunks of a sort, and for tiles of a scan on several threads of the host.
constexpr int kMany = 200'003;
constexpr int kThreads = 96, kEach = 4, kTile = kThreads * kEach;

template <typename T>
T* random_array(int count, int lowest, int highest) {
  static std::mt19937 engine;
  T* array = managed<T>(count);
  std::generate_n(array, count, [&] { return T(lowest + int(engine() % (highest - lowest + 1))); });
  return array;
}

template <typename Call>
void with_storage(const Call& call) {
  size_t bytes = 0;
  EXPECT_OK(call(nullptr, bytes));
  EXPECT_OK(call(managed<char>(bytes), bytes));
  EXPECT_OK(cudaDeviceSynchronize());
}
#define RUN(function, ...) \
  with_storage([&](void* storage, size_t& bytes) { return function(storage, bytes, __VA_ARGS__); })

__global__ void in_block(const int* in, int* scanned, int* sorted, int* sums) {
  using Load = cub::BlockLoad<int, kThreads, kEach, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
  using Scan = cub::BlockScan<int, kThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  using Sort = cub::BlockRadixSort<int, kThreads, kEach>;
  using Reduce = cub::BlockReduce<int, kThreads>;
  using WarpReduce = cub::WarpReduce<int, 8>;
  __shared__ Load::TempStorage loading;
  __shared__ Scan::TempStorage scanning;
  __shared__ Sort::TempStorage sorting;
  __shared__ Reduce::TempStorage reducing;
  __shared__ WarpReduce::TempStorage in_warps[kThreads / 8];
  int items[kEach], running[kEach];
  Load(loading).Load(in, items);
  Scan(scanning).ExclusiveSum(items, running);
  cub::StoreDirectBlocked(threadIdx.x, scanned, running);
  const int all = Reduce(reducing).Sum(items);
  const int of_eight = WarpReduce(in_warps[threadIdx.x / 8]).Sum(in[threadIdx.x]);
  if (threadIdx.x == 0) sums[0] = all;
  if (threadIdx.x == 40) sums[1] = of_eight;
  Sort(sorting).Sort(items);
  cub::StoreDirectBlocked(threadIdx.x, sorted, items);
}

void blocks() {
  int *in = random_array<int>(kTile, -999, 999), *scanned = managed<int>(kTile);
  int *sorted = managed<int>(kTile), *sums = managed<int>(2);
  in_block<<<1, kThreads>>>(in, scanned, sorted, sums);
  EXPECT_OK(cudaDeviceSynchronize());
  EXPECT(sums[0] == std::accumulate(in, in + kTile, 0));
  EXPECT(sums[1] == std::accumulate(in + 40, in + 48, 0));
  std::vector<int> expected(kTile);
  std::exclusive_scan(in, in + kTile, expected.begin(), 0);
  EXPECT(std::equal(scanned, scanned + kTile, expected.begin()));
  std::sort(in, in + kTile);
  EXPECT(std::equal(in, in + kTile, sorted));
}

int* indices(int count) {
  int* array = managed<int>(count);
  std::iota(array, array + count, 0);
  return array;
}

template <typename Before>
bool is_stable_order(const int* order, int begin, int end, Before before) {
  std::vector<int> expected(end - begin);
  std::iota(expected.begin(), expected.end(), begin);
  std::stable_sort(expected.begin(), expected.end(), before);
  return std::equal(expected.begin(), expected.end(), order + begin);
}

void sorts(int count) {
  float *reals = random_array<float>(count, -50, 50), *sorted = managed<float>(count);
  // It is equal to the other zero.
  reals[count / 2] = -0.0f;
  int *given = indices(count), *order = managed<int>(count);
  RUN(cub::DeviceRadixSort::SortPairsDescending, reals, sorted, given, order, count);
  EXPECT(is_stable_order(order, 0, count, [&](int a, int b) { return reals[a] > reals[b]; }));
  EXPECT(std::equal(order, order + count, sorted, [&](int at, float x) { return reals[at] == x; }));

  // An even and an odd number of passes, and none.
  for (const int end : {19, 27, 3}) {
    auto* wide = random_array<unsigned long long>(count, 0, 1 << 30);
    const std::vector<unsigned long long> before(wide, wide + count);
    const auto field = [&](int at) { return before[at] % (1 << end) >> 3; };
    cub::DoubleBuffer<unsigned long long> keys(wide, managed<unsigned long long>(count));
    cub::DoubleBuffer<int> values(indices(count), order);
    RUN(cub::DeviceRadixSort::SortPairs, keys, values, count, 3, end);
    EXPECT(is_stable_order(values.Current(), 0, count, [&](int a, int b) { return field(a) < field(b); }));
    EXPECT(keys.Current()[count - 1] == before[values.Current()[count - 1]]);
  }

  short *small = random_array<short>(count, -999, 999), *out = managed<short>(count);
  // The second segment is empty, and the last item is in none.
  int* offsets = managed<int>(4);
  offsets[1] = offsets[2] = count / 3, offsets[3] = count - 1;
  order[count - 1] = -1;
  RUN(cub::DeviceSegmentedRadixSort::SortPairs, small, out, given, order, count, 3, offsets, offsets + 1);
  const auto less = [&](int a, int b) { return small[a] < small[b]; };
  EXPECT(is_stable_order(order, 0, count / 3, less) && is_stable_order(order, count / 3, count - 1, less));
  EXPECT(order[count - 1] == -1);
  RUN(cub::DeviceRadixSort::SortKeys, small, out, count);
  std::sort(small, small + count);
  EXPECT(std::equal(small, small + count, out));

  // In place, which programs get away with.
  RUN(cub::DeviceRadixSort::SortKeysDescending, small, small, count, 0, 7);
  EXPECT(std::is_sorted(small, small + count, [](int a, int b) { return (a & 127) > (b & 127); }));
  std::sort(small, small + count);
  EXPECT(std::equal(small, small + count, out));
}

void scans_and_sums() {
  int *in = random_array<int>(kMany, -9, 9), *out = managed<int>(kMany), *sum = managed<int>();
  RUN(cub::DeviceScan::InclusiveSum, in, out, kMany);
  RUN(cub::DeviceReduce::Sum, in, sum, kMany);
  std::partial_sum(in, in + kMany, in);
  EXPECT(std::equal(in, in + kMany, out));
  EXPECT(*sum == in[kMany - 1]);
}

int main() {
  blocks();
  sorts(77);
  sorts(kMany);
  scans_and_sums();
  return passed();
}
