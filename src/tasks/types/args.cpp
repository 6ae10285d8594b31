#include <uncuda/tasks/types.h>

#include <cstring>
#include <stdexcept>

namespace uncuda::tasks {
namespace {

constexpr const char* kTensorsFirst =
    "cannot add a tensor after a scalar: tensors come first";

void check_capacity(std::size_t tensors, std::size_t scalars) {
  if (tensors > kMaxTensors) {
    throw std::out_of_range(
        "tensor capacity exceeded: a chip run takes at most 16 tensors");
  }
  if (scalars > kMaxScalars) {
    throw std::out_of_range(
        "scalar capacity exceeded: a chip run takes at most 128 scalars");
  }
}

ChipStorageTaskArgs copied(
    const void* tensors, std::size_t tensor_count, const void* scalars,
    std::size_t scalar_count) {
  check_capacity(tensor_count, scalar_count);
  ChipStorageTaskArgs args;
  args.tensors_used = static_cast<int>(tensor_count);
  args.scalars_used = static_cast<int>(scalar_count);
  if (tensor_count != 0) {
    std::memcpy(
        args.tensors.data(), tensors, tensor_count * sizeof(ContinuousTensor));
  }
  if (scalar_count != 0) {
    std::memcpy(
        args.scalars.data(), scalars, scalar_count * sizeof(std::uint64_t));
  }
  return args;
}

}  // namespace

void TaskArgs::add_tensor(
    const ContinuousTensor& tensor, TensorArgType tag, Owner owner) {
  if (!scalars_.empty()) {
    throw std::runtime_error(kTensorsFirst);
  }
  tensors_.push_back(tensor);
  tags_.push_back(tag);
  owners_.push_back(std::move(owner));
}

void TaskArgs::clear() {
  tensors_.clear();
  tags_.clear();
  scalars_.clear();
  owners_.clear();
  given_.clear();
}

void add_tensor(ChipStorageTaskArgs& args, const ContinuousTensor& tensor) {
  if (args.scalars_used != 0) {
    throw std::runtime_error(kTensorsFirst);
  }
  check_capacity(args.tensors_used + 1, 0);
  args.tensors[args.tensors_used++] = tensor;
}

void add_scalar(ChipStorageTaskArgs& args, std::uint64_t bits) {
  check_capacity(0, args.scalars_used + 1);
  args.scalars[args.scalars_used++] = bits;
}

ChipStorageTaskArgs to_chip_args(const TaskArgs& args) {
  return copied(
      args.tensors().data(), args.tensor_count(), args.scalars().data(),
      args.scalar_count());
}

ChipStorageTaskArgs chip_args_from_blob(const void* blob) {
  std::array<std::uint32_t, 2> counts{};
  std::memcpy(counts.data(), blob, sizeof counts);
  check_capacity(counts[0], counts[1]);
  const char* tensors = static_cast<const char*>(blob) + sizeof counts;
  return copied(
      tensors, counts[0], tensors + counts[0] * sizeof(ContinuousTensor),
      counts[1]);
}

}  // namespace uncuda::tasks
