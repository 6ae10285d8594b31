// Refusing to write what is read-only. The checks throw std::runtime_error.
#pragma once

#include <uncuda/tasks/abi.h>

#include <span>
#include <stdexcept>
#include <string>

namespace uncuda::tasks {

inline std::string read_only_refusal(std::size_t index, const char* writer) {
  return "tensor " + std::to_string(index) + " is read-only, but " + writer +
         "; pass a writable copy";
}

inline bool is_written(TensorArgType tag) {
  return tag != TensorArgType::INPUT && tag != TensorArgType::NO_DEP;
}

inline void check_tag(
    const ContinuousTensor& tensor, TensorArgType tag, std::size_t index) {
  if (tensor.is_read_only() && is_written(tag)) {
    throw std::runtime_error(
        read_only_refusal(index, "its tag says that the task writes it"));
  }
}

// A signature may be shorter than the arguments.
inline void check_signature(
    const void* callable, std::span<const ContinuousTensor> tensors) {
  const auto& header = *static_cast<const CallableHeader*>(callable);
  std::size_t index = 0;
  for (int at = 0; index < tensors.size() && at < header.sig_count; ++at) {
    const ArgDirection direction = header.signature.at(at);
    if (direction == ArgDirection::SCALAR) {
      continue;
    }
    if (direction != ArgDirection::IN && tensors[index].is_read_only()) {
      throw std::runtime_error(read_only_refusal(
          index, "the callable's signature says that it is written"));
    }
    ++index;
  }
}

}  // namespace uncuda::tasks
