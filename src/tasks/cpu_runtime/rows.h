// The bytes that a strided view touches.
#pragma once

#include <uncuda/tasks/kernel.h>

#include <utility>

namespace uncuda::tasks::cpu {

// Calls `visit(data, size)` for each contiguous run, in the view's own order.
template <typename Visit>
void for_each_row(const Tensor& tensor, Visit visit) {
  if (tensor.numel() == 0) {
    return;
  }
  std::uint32_t outer = tensor.ndims;
  std::uint64_t length = 1;
  while (outer > 0 && (tensor.shapes[outer - 1] == 1 ||
                       tensor.strides[outer - 1] == length)) {
    length *= tensor.shapes[--outer];
  }
  const std::size_t element = get_element_size(tensor.dtype);
  const std::uint64_t rows = tensor.numel() / length;
  for (std::uint64_t row = 0; row < rows; ++row) {
    std::uint64_t offset = 0;
    std::uint64_t rest = row;
    for (std::uint32_t dim = outer; dim-- > 0; rest /= tensor.shapes[dim]) {
      offset += rest % tensor.shapes[dim] * tensor.strides[dim];
    }
    visit(tensor.data<const char>() + offset * element, length * element);
  }
}

// The same elements with any transposes undone, which makes the rows longest.
inline Tensor in_memory_order(Tensor tensor) {
  for (std::uint32_t next = 1; next < tensor.ndims; ++next) {
    for (std::uint32_t dim = next;
         dim > 0 && tensor.strides[dim - 1] < tensor.strides[dim]; --dim) {
      tensor = tensor.transpose(dim - 1, dim);
    }
  }
  return tensor;
}

}  // namespace uncuda::tasks::cpu
