// The memory that a CUDA kernel holds beside its results while it runs. A rule
// reads only shapes and strides, so it is the same with and without computing.
#pragma once

#include <ATen/core/ivalue.h>

#include <span>
#include <string_view>
#include <vector>

#include "sim/gpu_memory.h"

namespace uncuda::sim {

// Blocks that stay charged to a card for as long as it lives.
class Scratch {
 public:
  explicit Scratch(c10::DeviceIndex device) : device_(device) {}

  void take(std::int64_t bytes) {
    blocks_.emplace_back(device_, static_cast<std::size_t>(bytes));
  }
  void take_like(const at::Tensor& tensor) {
    take(tensor.numel() * tensor.element_size());
  }
  void make_contiguous(const at::Tensor& tensor) {
    if (!tensor.is_contiguous()) {
      take_like(tensor);
    }
  }

 private:
  c10::DeviceIndex device_;
  std::vector<Charge> blocks_;
};

// A rule is given arguments that the kernel has accepted. The first is a
// tensor on the card, and is not empty.
using ScratchRule = void (*)(std::span<const c10::IValue>, Scratch&);

struct OperatorScratch {
  std::string_view name;
  ScratchRule rule;
};
std::span<const OperatorScratch> scratch_rules();

// The tensors are indexed by batch entry, head, position and feature.
void take_for_attention_backward(
    const at::Tensor& grad, const at::Tensor& query, const at::Tensor& key,
    Scratch& scratch);

}  // namespace uncuda::sim
