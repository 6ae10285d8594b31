// The layouts that a worker shares with host runtime libraries and with
// orchestration functions. Nothing here needs linking.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace uncuda::tasks {

inline constexpr std::uint32_t kMaxDims = 5;
inline constexpr int kMaxTensors = 16;
inline constexpr int kMaxScalars = 128;
inline constexpr int kMaxChildren = 32;

enum class DataType : std::uint8_t {
  FLOAT32,
  FLOAT16,
  INT32,
  INT16,
  INT8,
  UINT8,
  BFLOAT16,
  INT64,
  UINT64
};

enum class TensorArgType : std::int32_t {
  INPUT,
  OUTPUT,
  INOUT,
  OUTPUT_EXISTING,
  NO_DEP
};

enum class ArgDirection : std::int32_t { SCALAR, IN, OUT, INOUT };

// 0 for a value that is no member.
constexpr std::size_t get_element_size(DataType dtype) {
  constexpr std::array<std::uint8_t, 9> kSizes{4, 2, 4, 2, 1, 1, 2, 8, 8};
  const auto index = static_cast<std::size_t>(dtype);
  return index < kSizes.size() ? kSizes[index] : 0;
}

constexpr const char* get_dtype_name(DataType dtype) {
  constexpr std::array kNames{"FLOAT32", "FLOAT16",  "INT32", "INT16", "INT8",
                              "UINT8",   "BFLOAT16", "INT64", "UINT64"};
  const auto index = static_cast<std::size_t>(dtype);
  return index < kNames.size() ? kNames[index] : "UNKNOWN";
}

constexpr const char* arg_direction_name(ArgDirection direction) {
  constexpr std::array kNames{"SCALAR", "IN", "OUT", "INOUT"};
  const auto index = static_cast<std::size_t>(direction);
  return index < kNames.size() ? kNames[index] : "UNKNOWN";
}

// Describes a dense array.
struct ContinuousTensor {
  // Not one bit, because binaries that know no `protection` leave anything
  // there.
  static constexpr std::uint32_t kReadOnly = 0x594C4E4F;

  std::uint64_t data = 0;
  std::array<std::uint32_t, kMaxDims> shapes{};
  std::uint32_t ndims = 0;
  DataType dtype = DataType::FLOAT32;
  // With kReadOnly, a task that is declared to write it is refused.
  std::uint32_t protection = 0;

  constexpr bool is_read_only() const {
    return protection == kReadOnly;
  }

  // The largest value, if the size does not fit.
  constexpr std::uint64_t nbytes() const {
    std::uint64_t size = get_element_size(dtype);
    for (std::uint32_t dim = 0; dim < ndims && dim < kMaxDims; ++dim) {
      if (__builtin_mul_overflow(size, shapes[dim], &size)) {
        size = UINT64_MAX;
      }
    }
    return size;
  }

  template <typename T>
  T* data_as() const {
    return reinterpret_cast<T*>(data);
  }
};
static_assert(sizeof(ContinuousTensor) == 40);

// The arguments of one chip run.
struct ChipStorageTaskArgs {
  std::array<ContinuousTensor, kMaxTensors> tensors{};
  std::array<std::uint64_t, kMaxScalars> scalars{};
  std::int32_t tensors_used = 0;
  std::int32_t scalars_used = 0;

  int tensor_count() const {
    return tensors_used;
  }
  int scalar_count() const {
    return scalars_used;
  }
  const ContinuousTensor& tensor(int index) const {
    return tensors.at(index);
  }
  std::uint64_t scalar(int index) const {
    return scalars.at(index);
  }
};
static_assert(sizeof(ChipStorageTaskArgs) == 1672);

// How every callable's buffer starts.
struct CallableHeader {
  std::array<ArgDirection, kMaxTensors> signature;
  std::int32_t sig_count;
  std::uint32_t binary_size;
};

inline constexpr std::size_t kCoreBinaryOffset = 128;
inline constexpr std::size_t kChildAlignment = 64;

struct CallableName {
  std::array<char, 64> text;
  std::uint32_t length;
};

// Equal for equal contents, so that no run has to read the binaries.
using Digest = std::array<std::uint64_t, 2>;

// The orchestration's binary follows, then each child's buffer, then a Digest.
struct ChipCallableHeader {
  CallableHeader common;
  CallableName func_name;
  std::array<std::int32_t, kMaxChildren> child_func_ids;
  std::array<std::uint32_t, kMaxChildren> child_offsets;
  std::int32_t child_count;
  CallableName config_name;

  const char* binary() const {
    return reinterpret_cast<const char*>(this + 1);
  }

  const CallableHeader& child(int index) const {
    return *reinterpret_cast<const CallableHeader*>(
        binary() + child_offsets[index]);
  }

  const char* child_binary(int index) const {
    return binary() + child_offsets[index] + kCoreBinaryOffset;
  }

  Digest digest() const {
    const int last = child_count - 1;
    Digest digest;
    __builtin_memcpy(
        digest.data(),
        last < 0 ? binary() + common.binary_size
                 : child_binary(last) + child(last).binary_size,
        sizeof digest);
    return digest;
  }
};

}  // namespace uncuda::tasks
