// CUB's class, with the sort of uncuda_radix_sort.h in place of its own.
#pragma once

#define DeviceRadixSort DeviceRadixSortOfCub
#include_next <cub/device/device_radix_sort.cuh>
#undef DeviceRadixSort

#include <uncuda_radix_sort.h>

#define UNCUDA_RANGE_TYPES typename Count
#define UNCUDA_RANGE_PARAMETERS Count items
#define UNCUDA_RANGE           \
  uncuda_radix::Whole {        \
    static_cast<size_t>(items) \
  }

CUB_NAMESPACE_BEGIN
struct DeviceRadixSort : DeviceRadixSortOfCub {
  UNCUDA_RADIX_SORTS(DeviceRadixSortOfCub, SortKeys, SortPairs, false)
  UNCUDA_RADIX_SORTS(
      DeviceRadixSortOfCub, SortKeysDescending, SortPairsDescending, true)
};
CUB_NAMESPACE_END

#undef UNCUDA_RANGE_TYPES
#undef UNCUDA_RANGE_PARAMETERS
#undef UNCUDA_RANGE
