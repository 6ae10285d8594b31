#include "checks/footprint.h"

#include <algorithm>
#include <span>

namespace uncuda::checks {

Footprint::Footprint(const Elements& elements)
    : begin_(reinterpret_cast<std::uintptr_t>(elements.first)),
      end_(begin_ + elements.bytes_each),
      run_(elements.bytes_each) {
  // A longer axis at least doubles the number of elements.
  std::array<Axis, 64> all;
  std::size_t count = 0;
  for (std::size_t at = 0; at < elements.rank; ++at) {
    const Axis axis{
        elements.strides[at] * elements.bytes_each,
        static_cast<std::size_t>(elements.sizes[at])};
    if (axis.size == 0) {
      *this = {begin_, begin_, true};
      return;
    }
    if (axis.size > 1 && axis.stride != 0) {
      all[count++] = axis;
      end_ += (axis.size - 1) * axis.stride;
    }
  }
  std::span rest(all.data(), count);
  std::ranges::sort(rest, std::greater(), &Axis::stride);
  for (; !rest.empty() && rest.back().stride <= run_;
       rest = rest.first(rest.size() - 1)) {
    run_ += (rest.back().size - 1) * rest.back().stride;
  }
  if (rest.size() > axes_.size()) {
    run_ = 0;
  } else {
    std::ranges::copy(rest, axes_.begin());
  }
}

Footprint::Footprint(std::uintptr_t begin, std::uintptr_t end, bool is_dense)
    : begin_(begin), end_(end), run_(is_dense ? end - begin : 0) {}

bool Footprint::holds(std::uintptr_t byte) const {
  if (byte < begin_ || byte >= end_) {
    return false;
  }
  std::size_t offset = byte - begin_;
  for (const auto& [stride, size] : axes_) {
    offset -= stride == 0 ? 0 : std::min(offset / stride, size - 1) * stride;
  }
  return offset < run_ || byte == begin_ || byte == end_ - 1;
}

bool Footprint::overlaps(const Footprint& other) const {
  return begin_ < other.end_ && other.begin_ < end_ &&
         (holds(other.begin_) || holds(other.end_ - 1) || other.holds(begin_) ||
          other.holds(end_ - 1));
}

bool Footprint::covers(const Footprint& other) const {
  return *this == other ||
         (is_dense() && begin_ <= other.begin_ && other.end_ <= end_);
}

}  // namespace uncuda::checks
