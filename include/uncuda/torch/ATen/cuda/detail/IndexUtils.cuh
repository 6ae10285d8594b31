// Defines the function that torch's header declares.
#pragma once
#pragma GCC system_header

#include_next <ATen/cuda/detail/IndexUtils.cuh>

#include <algorithm>
#include <utility>
#include <vector>

// Elements are apart if each stride goes beyond all that smaller ones reach.
inline bool at::cuda::detail::maybeOverlappingIndices(
    const TensorBase& tensor) {
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (int64_t axis = 0; axis < tensor.dim(); ++axis) {
    axes.emplace_back(tensor.stride(axis), tensor.size(axis));
  }
  std::sort(axes.begin(), axes.end());
  int64_t reach = 0;
  for (const auto& [stride, size] : axes) {
    if (size > 1 &&
        stride <= std::exchange(reach, reach + stride * (size - 1))) {
      return true;
    }
  }
  return false;
}
