// Arguments, configuration and callables, for both layers of workers.
#pragma once

#include <uncuda/tasks/abi.h>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace uncuda::tasks {

// Keeps a tensor's memory alive. Dropping the last copy of one that Python made
// takes the GIL, so drop it on the submitting thread, and under no lock.
using Owner = std::shared_ptr<void>;

// An unbounded list of tagged tensors, then scalars. Bad indices throw
// std::out_of_range.
class TaskArgs {
 public:
  // Throws std::runtime_error after a scalar.
  void add_tensor(
      const ContinuousTensor& tensor, TensorArgType tag = TensorArgType::INPUT,
      Owner owner = nullptr);
  void add_scalar(std::uint64_t bits) {
    scalars_.push_back(bits);
  }
  void clear();

  std::size_t tensor_count() const {
    return tensors_.size();
  }
  std::size_t scalar_count() const {
    return scalars_.size();
  }
  ContinuousTensor& tensor(std::size_t index) {
    return tensors_.at(index);
  }
  const ContinuousTensor& tensor(std::size_t index) const {
    return tensors_.at(index);
  }
  std::uint64_t scalar(std::size_t index) const {
    return scalars_.at(index);
  }
  TensorArgType tag(std::size_t index) const {
    return tags_.at(index);
  }
  void set_tag(std::size_t index, TensorArgType tag) {
    tags_.at(index) = tag;
  }

  std::span<const ContinuousTensor> tensors() const {
    return tensors_;
  }
  std::span<const std::uint64_t> scalars() const {
    return scalars_;
  }
  // One for each tensor, which may be null. A submit keeps copies of them until
  // its task has ended.
  std::span<const Owner> owners() const {
    return owners_;
  }
  Owner& owner(std::size_t index) {
    return owners_.at(index);
  }

  // An OUTPUT without data gets storage from a submit, and new storage from the
  // next one.
  bool wants_storage(std::size_t index) const {
    const std::uint64_t data = tensor(index).data;
    return tag(index) == TensorArgType::OUTPUT &&
           (data == 0 || (index < given_.size() && given_[index] == data));
  }
  void give_storage(std::size_t index, std::uint64_t data) {
    given_.resize(tensors_.size());
    given_.at(index) = tensor(index).data = data;
  }

 private:
  std::vector<std::uint64_t> given_;
  std::vector<ContinuousTensor> tensors_;
  std::vector<TensorArgType> tags_;
  std::vector<Owner> owners_;
  std::vector<std::uint64_t> scalars_;
};

// These throw std::out_of_range when `args` is full, and std::runtime_error for
// a tensor after a scalar.
void add_tensor(ChipStorageTaskArgs& args, const ContinuousTensor& tensor);
void add_scalar(ChipStorageTaskArgs& args, std::uint64_t bits);
ChipStorageTaskArgs to_chip_args(const TaskArgs& args);
// A blob is two i32 counts, the descriptors and the scalars.
ChipStorageTaskArgs chip_args_from_blob(const void* blob);

struct ChipCallConfig {
  int block_dim = 24;
  int aicpu_thread_num = 3;
  bool enable_profiling = false;
  bool enable_dump_tensor = false;
};

// An immutable buffer, which copies share. Building one that exceeds a limit
// throws std::invalid_argument.
class Callable {
 public:
  const void* buffer_ptr() const {
    return buffer_->data();
  }
  std::size_t buffer_size() const {
    return buffer_->size();
  }
  const CallableHeader& common() const {
    return *static_cast<const CallableHeader*>(buffer_ptr());
  }

 protected:
  using Buffer = std::shared_ptr<const std::vector<char>>;

  explicit Callable(Buffer buffer) : buffer_(std::move(buffer)) {}

 private:
  Buffer buffer_;
};

// One kernel.
class CoreCallable : public Callable {
 public:
  static CoreCallable build(
      std::span<const ArgDirection> signature, std::string_view binary);

 private:
  using Callable::Callable;
};

// An orchestration function with its kernels.
class ChipCallable : public Callable {
 public:
  using Child = std::pair<int, CoreCallable>;

  static ChipCallable build(
      std::span<const ArgDirection> signature, std::string_view func_name,
      std::string_view binary, std::span<const Child> children,
      std::string_view config_name = "");

  // The living callable with this `buffer_ptr`, if any. The copy keeps it
  // alive.
  static std::optional<ChipCallable> find(const void* buffer);
  // How many have been built. A forked child has those whose `serial` is below
  // the count at the fork.
  static std::uint64_t built_count();
  std::uint64_t serial() const {
    return serial_;
  }

  const ChipCallableHeader& header() const {
    return *static_cast<const ChipCallableHeader*>(buffer_ptr());
  }
  CoreCallable child(int index) const;

 private:
  ChipCallable(Buffer buffer, std::uint64_t serial)
      : Callable(std::move(buffer)), serial_(serial) {}

  std::uint64_t serial_;
};

}  // namespace uncuda::tasks
