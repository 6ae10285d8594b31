// What an orchestration function includes. Nothing needs linking.
//
//   extern "C" void aicpu_orchestration_entry(const ChipStorageTaskArgs& args)
//   {
//     submit_aiv_task(0, Arg().add_inout(from_tensor_arg(args.tensor(0))));
//   }
//
// Only the thread that the function was called on may use the runtime.
#pragma once

#include <uncuda/tasks/kernel.h>

#include <cstdarg>
#include <cstdio>

namespace uncuda::tasks {

// A failed run returns the negated code.
enum FatalCode : int {
  kScopeDeadlock = 1,
  kHeapDeadlock = 2,
  kTaskWindowDeadlock = 3,
  kEdgePoolFull = 4,
  kBadArguments = 5,
  kTooManyDependencies = 6,
  kImpossibleSyncStart = 7,
  kTensorWaitTimedOut = 8,
  kRaisedByUser = 9,
  kSchedulerTimeout = 100,
};

// What the optional `aicpu_orchestration_config` returns.
struct OrchestrationConfig {
  int expected_arg_count;
};

namespace detail {

// Filling it costs only as much as it holds.
template <typename T, int kCapacity>
class FixedList {
 public:
  // NOLINTNEXTLINE(modernize-use-equals-default)
  FixedList() {}

  void add(const T& item) {
    if (size_ == kCapacity) {
      throw std::invalid_argument(
          "a task takes at most 16 tensors and 128 scalars");
    }
    __builtin_memcpy(&bytes_[sizeof(T) * size_++], &item, sizeof(T));
  }

  int size() const {
    return size_;
  }
  const T* begin() const {
    return reinterpret_cast<const T*>(bytes_.data());
  }
  const T* end() const {
    return begin() + size_;
  }

 private:
  int size_ = 0;
  alignas(T) std::array<std::byte, sizeof(T) * kCapacity> bytes_;
};

template <typename T>
std::uint64_t to_bits(T value) {
  static_assert(sizeof(T) <= sizeof(std::uint64_t));
  std::uint64_t bits = 0;
  if constexpr (std::is_integral_v<T>) {
    bits = static_cast<std::uint64_t>(value);
  } else {
    __builtin_memcpy(&bits, &value, sizeof value);
  }
  return bits;
}

}  // namespace detail

struct TaggedTensor {
  Tensor tensor;
  TensorArgType tag;
};

// A task's arguments.
struct Arg {
  // NOLINTNEXTLINE(modernize-use-equals-default)
  Arg() {}

  Arg& add_input(const Tensor& tensor) {
    return add(tensor, TensorArgType::INPUT);
  }
  Arg& add_inout(const Tensor& tensor) {
    return add(tensor, TensorArgType::INOUT);
  }
  Arg& add_no_dep(const Tensor& tensor) {
    return add(tensor, TensorArgType::NO_DEP);
  }
  Arg& add_output(const Tensor& tensor) {
    return add(tensor, TensorArgType::OUTPUT_EXISTING);
  }

  // The submit allocates it, uncleared, and returns it. It may be used until
  // the current scope ends.
  Arg& add_output(const Dims& shape, DataType dtype) {
    return add(Tensor::dense(0, shape, dtype), TensorArgType::OUTPUT);
  }

  template <typename T>
  Arg& add_scalar(T value) {
    scalars.add(detail::to_bits(value));
    return *this;
  }

  // The kernel is called once for each block. With `together`, all at once.
  Arg& set_blocks(int count, bool together = false) {
    block_num = count;
    require_sync_start = together;
    return *this;
  }

  int block_num = 1;
  bool require_sync_start = false;
  detail::FixedList<TaggedTensor, kMaxTensors> tensors;
  detail::FixedList<std::uint64_t, kMaxScalars> scalars;

 private:
  Arg& add(const Tensor& tensor, TensorArgType tag) {
    tensors.add({tensor, tag});
    return *this;
  }
};

// The tensors that a submit has allocated, in order.
struct Outputs : detail::FixedList<Tensor, kMaxTensors> {
  Tensor operator[](int index) const {
    if (index < 0 || index >= size()) {
      throw std::invalid_argument("the task has no such output");
    }
    return begin()[index];
  }
};

inline constexpr int kNoKernel = -1;

// The kernels for a block's three cores, which run at the same time.
struct MixedKernels {
  int aic = kNoKernel;
  int aiv0 = kNoKernel;
  int aiv1 = kNoKernel;
};

// How an orchestration function reaches the runtime.
struct Operations {
  // Without kernels, it only allocates.
  void (*submit)(const MixedKernels* kernels, const Arg& arg, Outputs& outputs);
  void (*scope_begin)();
  void (*scope_end)();
  std::uint64_t (*get)(const Tensor& element);
  void (*set)(const Tensor& element, std::uint64_t bits);
  void (*log)(const char* text);
  void (*report_fatal)(int code, const char* text);
  bool (*is_fatal)();
};

namespace detail {

[[gnu::visibility("hidden")]] inline const Operations* operations = nullptr;

template <typename T>
Tensor element_of(const Tensor& tensor, const Dims& index) {
  if (sizeof(T) != get_element_size(tensor.dtype)) {
    throw std::invalid_argument(
        "the type is not the size of the tensor's elements");
  }
  Dims ones = index;
  ones.values.fill(1);
  return tensor.view(ones, index);
}

inline std::array<char, 1024> formatted(
    const char* format, std::va_list values) {
  std::array<char, 1024> text{};
  std::vsnprintf(text.data(), text.size(), format, values);
  return text;
}

}  // namespace detail

// The runtime calls it after loading the binary.
extern "C" [[gnu::used, gnu::visibility("default")]] inline void
uncuda_bind_operations(const Operations* table) {
  detail::operations = table;
}

inline Tensor from_tensor_arg(const ContinuousTensor& given) {
  return Tensor::dense(
      given.data, {given.shapes.data(), given.ndims}, given.dtype);
}

inline Tensor make_tensor_external(
    void* data, const Dims& shape, DataType dtype = DataType::FLOAT32,
    bool manual_dep = false) {
  Tensor tensor =
      Tensor::dense(reinterpret_cast<std::uint64_t>(data), shape, dtype);
  tensor.manual_dep = manual_dep;
  return tensor;
}

inline Outputs submit_task(const MixedKernels& kernels, const Arg& arg) {
  Outputs outputs;
  detail::operations->submit(&kernels, arg, outputs);
  return outputs;
}

inline Outputs submit_aic_task(int func_id, const Arg& arg) {
  return submit_task({.aic = func_id}, arg);
}

inline Outputs submit_aiv_task(int func_id, const Arg& arg) {
  return submit_task({.aiv0 = func_id}, arg);
}

// Allocates the outputs of `arg`, which holds nothing else.
inline Outputs alloc_tensors(const Arg& arg) {
  Outputs outputs;
  detail::operations->submit(nullptr, arg, outputs);
  return outputs;
}

// Lets the memory of what is allocated during its life be reused. It never
// waits.
class Scope {
 public:
  Scope() {
    detail::operations->scope_begin();
  }
  ~Scope() {
    detail::operations->scope_end();
  }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
};

// Waits for the element's writer.
template <typename T>
T get_tensor_data(const Tensor& tensor, const Dims& index) {
  return from_bits<T>(
      detail::operations->get(detail::element_of<T>(tensor, index)));
}

// Waits for its readers too.
template <typename T>
void set_tensor_data(const Tensor& tensor, const Dims& index, T value) {
  detail::operations->set(
      detail::element_of<T>(tensor, index), detail::to_bits(value));
}

// Writes a line to stderr.
[[gnu::format(printf, 1, 2)]] inline void log_message(const char* format, ...) {
  std::va_list values;
  va_start(values, format);
  const auto text = detail::formatted(format, values);
  va_end(values);
  detail::operations->log(text.data());
}

// Fails the run. No further task starts, and further submits do nothing.
[[gnu::format(printf, 2, 3)]] inline void report_fatal(
    int code, const char* format, ...) {
  std::va_list values;
  va_start(values, format);
  const auto text = detail::formatted(format, values);
  va_end(values);
  detail::operations->report_fatal(code, text.data());
}

inline bool is_fatal() {
  return detail::operations->is_fatal();
}

}  // namespace uncuda::tasks
