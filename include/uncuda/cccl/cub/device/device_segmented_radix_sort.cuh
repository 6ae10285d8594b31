// CUB's class, with the sort of uncuda_radix_sort.h in place of its own.
#pragma once

#define DeviceSegmentedRadixSort DeviceSegmentedRadixSortOfCub
#include_next <cub/device/device_segmented_radix_sort.cuh>
#undef DeviceSegmentedRadixSort

#include <uncuda_radix_sort.h>

#define UNCUDA_RANGE_TYPES typename Begins, typename Ends
#if CUB_VERSION >= 300100
#define UNCUDA_RANGE_PARAMETERS \
  std::int64_t items, std::int64_t segments, Begins begins, Ends ends
#else
#define UNCUDA_RANGE_PARAMETERS \
  int items, int segments, Begins begins, Ends ends
#endif
#define UNCUDA_RANGE                                                       \
  (uncuda_radix::Segments<Begins, Ends>{                                   \
      static_cast<size_t>(items), static_cast<unsigned>(segments), begins, \
      ends})

CUB_NAMESPACE_BEGIN
struct DeviceSegmentedRadixSort : DeviceSegmentedRadixSortOfCub {
  UNCUDA_RADIX_SORTS(DeviceSegmentedRadixSortOfCub, SortKeys, SortPairs, false)
  UNCUDA_RADIX_SORTS(
      DeviceSegmentedRadixSortOfCub, SortKeysDescending, SortPairsDescending,
      true)
};
CUB_NAMESPACE_END

#undef UNCUDA_RANGE_TYPES
#undef UNCUDA_RANGE_PARAMETERS
#undef UNCUDA_RANGE
