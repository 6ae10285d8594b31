// What a kernel includes. Nothing needs linking.
//
//   extern "C" void kernel_entry(int64_t* args) {
//     tensor_arg(args, 0).at<float>(0) += scalar_arg<float>(args, 1);
//   }
//
// A kernel fails by throwing.
#pragma once

#include <uncuda/tasks/abi.h>

#include <stdexcept>
#include <type_traits>
#include <utility>

extern "C" [[gnu::visibility("default")]] void kernel_entry(std::int64_t* args);

namespace uncuda::tasks {

// A shape or an index, written as `{2, 3}`.
struct Dims {
  Dims() = default;

  Dims(const std::uint32_t* first, std::size_t size) : count(size) {
    if (size > kMaxDims) {
      throw std::invalid_argument("a tensor has at most 5 dimensions");
    }
    for (std::size_t dim = 0; dim < size; ++dim) {
      values[dim] = first[dim];
    }
  }

  template <typename... Integers>
    requires(sizeof...(Integers) <= kMaxDims &&
             (std::is_integral_v<Integers> && ...))
  Dims(Integers... given)
      : values{static_cast<std::uint32_t>(given)...}, count(sizeof...(given)) {
    if (!(std::in_range<std::uint32_t>(given) && ...)) {
      throw std::invalid_argument("a size or an index must be 0 to 2^32 - 1");
    }
  }

  std::array<std::uint32_t, kMaxDims> values{};
  std::size_t count = 0;
};

// A strided view of a buffer. Offsets and strides count elements.
struct Tensor {
  struct Buffer {
    std::uint64_t addr = 0;
    std::uint64_t size = 0;
  };

  // A dense tensor at `address`.
  static Tensor dense(
      std::uint64_t address, const Dims& shape, DataType dtype) {
    Tensor tensor;
    tensor.dtype = dtype;
    tensor.set_dense_shape(shape);
    tensor.buffer = {
        address,
        ContinuousTensor{0, tensor.shapes, tensor.ndims, dtype}.nbytes()};
    return tensor;
  }

  // The first element.
  template <typename T>
  T* data() const {
    return reinterpret_cast<T*>(
        buffer.addr + start_offset * get_element_size(dtype));
  }

  // Unchecked.
  template <typename T, typename... Indices>
  T& at(Indices... indices) const {
    std::uint64_t offset = 0;
    [[maybe_unused]] std::size_t dim = 0;
    ((offset += indices * strides[dim++]), ...);
    return data<T>()[offset];
  }

  std::uint64_t numel() const {
    std::uint64_t count = 1;
    for (std::uint32_t dim = 0; dim < ndims; ++dim) {
      count *= shapes[dim];
    }
    return count;
  }

  bool is_contiguous() const {
    std::uint64_t expected = 1;
    for (std::uint32_t dim = ndims; dim-- > 0; expected *= shapes[dim]) {
      if (shapes[dim] != 1 && strides[dim] != expected) {
        return numel() == 0;
      }
    }
    return true;
  }

  // With `is_manual`, uses of the view are not ordered by the bytes they touch.
  Tensor view(
      const Dims& shape, const Dims& offsets, bool is_manual = false) const {
    if (shape.count != ndims || offsets.count != ndims) {
      throw std::invalid_argument(
          "a view or an index needs one number for each dimension");
    }
    Tensor part = *this;
    part.shapes = shape.values;
    part.manual_dep = manual_dep || is_manual;
    for (std::uint32_t dim = 0; dim < ndims; ++dim) {
      if (std::uint64_t{offsets.values[dim]} + shape.values[dim] >
          shapes[dim]) {
        throw std::invalid_argument(
            "a view or an index lies outside its tensor");
      }
      part.start_offset += offsets.values[dim] * strides[dim];
    }
    return part;
  }

  Tensor reshape(const Dims& shape) const {
    Tensor reshaped = *this;
    reshaped.set_dense_shape(shape);
    if (!is_contiguous() || reshaped.numel() != numel()) {
      throw std::invalid_argument(
          "reshape needs a contiguous tensor with as many elements");
    }
    return reshaped;
  }

  Tensor transpose(std::uint32_t first, std::uint32_t second) const {
    if (first >= ndims || second >= ndims) {
      throw std::invalid_argument("transpose names a missing dimension");
    }
    Tensor swapped = *this;
    std::swap(swapped.shapes[first], swapped.shapes[second]);
    std::swap(swapped.strides[first], swapped.strides[second]);
    return swapped;
  }

  Buffer buffer;
  // If the runtime allocated it, the task that did. Otherwise 0.
  std::uint64_t creator = 0;
  std::uint64_t start_offset = 0;
  // The scope that it was allocated in.
  std::uint64_t scope = 0;
  std::array<std::uint64_t, kMaxDims> strides{};
  std::array<std::uint32_t, kMaxDims> shapes{};
  std::uint32_t ndims = 0;
  DataType dtype = DataType::FLOAT32;
  bool manual_dep = false;

 private:
  void set_dense_shape(const Dims& shape) {
    shapes = shape.values;
    ndims = shape.count;
    std::uint64_t stride = 1;
    for (std::uint32_t dim = ndims; dim-- > 0; stride *= shapes[dim]) {
      strides[dim] = stride;
    }
  }
};

// What follows the tensors and scalars in a kernel's `args`.
inline constexpr int kBlockSlot = kMaxTensors + kMaxScalars;
inline constexpr int kCoreSlot = kBlockSlot + 1;

struct BlockContext {
  std::int32_t block_idx;
  std::int32_t block_num;
};

struct CoreContext {
  std::int32_t sub_block_id;
  bool (*must_stop)(void* run);
  void* run;
};

inline const Tensor& tensor_arg(const std::int64_t* args, int slot) {
  return *reinterpret_cast<const Tensor*>(args[slot]);
}

// The value that a scalar's low bytes hold.
template <typename T>
T from_bits(std::uint64_t bits) {
  static_assert(sizeof(T) <= sizeof bits);
  T value;
  __builtin_memcpy(&value, &bits, sizeof value);
  return value;
}

// The scalars' slots follow the tensors'.
template <typename T>
T scalar_arg(const std::int64_t* args, int slot) {
  return from_bits<T>(args[slot]);
}

inline int get_block_idx(const std::int64_t* args) {
  return reinterpret_cast<const BlockContext*>(args[kBlockSlot])->block_idx;
}

inline int get_block_num(const std::int64_t* args) {
  return reinterpret_cast<const BlockContext*>(args[kBlockSlot])->block_num;
}

// 1 on a block's second vector core, otherwise 0.
inline int get_sub_block_id(const std::int64_t* args) {
  return reinterpret_cast<const CoreContext*>(args[kCoreSlot])->sub_block_id;
}

// Whether the run has been given up. A long kernel should ask, and return.
inline bool stop_requested(const std::int64_t* args) {
  const auto* core = reinterpret_cast<const CoreContext*>(args[kCoreSlot]);
  return core->must_stop(core->run);
}

}  // namespace uncuda::tasks
