// CUDA's autocast rules, from the lists in the installed torch's own header.
#include <ATen/autocast_mode.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include <span>

#include "sim/devices.h"
#include "sim/kernels.h"

namespace uncuda::sim {
namespace {

using c10::IValue;
using Policy = at::autocast::CastPolicy;

constexpr auto kKey = c10::DispatchKey::AutocastPrivateUse1;

bool is_eligible(const IValue& value) {
  return value.isTensor() && at::autocast::is_eligible(value.toTensor(), kSim);
}

void cast_all(std::span<IValue> values, at::ScalarType type) {
  for (IValue& value : values) {
    if (value.isTensor()) {
      value = at::autocast::cached_cast(type, value.toTensor(), kSim);
    } else if (value.isTensorList()) {
      value = at::autocast::cached_cast(
          type, at::TensorList(value.toTensorVector()), kSim);
    }
  }
}

at::ScalarType widest(std::span<IValue> values) {
  at::ScalarType type = at::autocast::get_autocast_dtype(kSim);
  for (const IValue& value : values) {
    if (is_eligible(value)) {
      type = at::autocast::prioritize(type, value.toTensor(), kSim);
    }
  }
  return type;
}

template <Policy policy>
void autocast(const c10::OperatorHandle& op, c10::Stack* stack) {
  const c10::impl::ExcludeDispatchKeyGuard no_autocast(kKey);
  const auto values = std::span(*stack).last(op.schema().arguments().size());
  if (policy == Policy::lower_precision_fp) {
    cast_all(values, at::autocast::get_autocast_dtype(kSim));
  } else if (policy == Policy::fp32) {
    cast_all(values, at::kFloat);
  } else if (policy == Policy::promote) {
    cast_all(values, widest(values));
  } else if (is_eligible(values.front()) && values.back().isNone()) {
    // The last argument is the optional dtype.
    values.back() = at::kFloat;
  }
  op.callBoxed(stack);
}

// What torchvision does on CUDA: compute in float32, return the input's type.
void in_float32(const c10::OperatorHandle& op, c10::Stack* stack) {
  const std::size_t base = stack->size() - op.schema().arguments().size();
  const IValue first = base < stack->size() ? (*stack)[base] : IValue();
  autocast<Policy::fp32>(op, stack);
  if (is_eligible(first)) {
    const c10::impl::ExcludeDispatchKeyGuard no_autocast(kKey);
    cast_all(std::span(*stack).subspan(base), first.toTensor().scalar_type());
  }
}

void refuse_unsafe_loss(
    const c10::OperatorHandle& /*op*/, c10::Stack* /*stack*/) {
  TORCH_CHECK(
      false,
      "torch.nn.functional.binary_cross_entropy and torch.nn.BCELoss are "
      "unsafe "
      "to autocast. Use binary_cross_entropy_with_logits or "
      "BCEWithLogitsLoss.");
}

// The header's lists give "name" or "name, overload".
template <Policy policy>
void add_rule(std::string name) {
  if (const auto comma = name.find(", "); comma != std::string::npos) {
    name.replace(comma, 2, ".");
  }
  library_for(kKey).impl(
      name.c_str(),
      torch::CppFunction::makeFromBoxedFunction<autocast<policy>>());
}

}  // namespace

void register_autocast() {
  library_for(kKey, "_").fallback(torch::CppFunction::makeFallthrough());
#define UNCUDA_HALF(...) add_rule<Policy::lower_precision_fp>(#__VA_ARGS__);
#define UNCUDA_FLOAT(...) add_rule<Policy::fp32>(#__VA_ARGS__);
#define UNCUDA_FLOAT_RESULT(...) \
  add_rule<Policy::fp32_set_opt_dtype>(#__VA_ARGS__);
#define UNCUDA_WIDEST(...) add_rule<Policy::promote>(#__VA_ARGS__);
  AT_FORALL_LOWER_PRECISION_FP(UNCUDA_HALF)
  AT_FORALL_FP32(UNCUDA_FLOAT)
  AT_FORALL_FP32_SET_OPT_DTYPE(UNCUDA_FLOAT_RESULT)
  AT_FORALL_PROMOTE(UNCUDA_WIDEST)
  // The lists leave out what only CUDA has.
  add_rule<Policy::lower_precision_fp>("cudnn_convolution");
  add_rule<Policy::lower_precision_fp>("cudnn_convolution_transpose");
  add_rule<Policy::fp32>("norm.Scalar");
  add_rule<Policy::fp32>("norm.ScalarOpt_dim");
  library_for(kKey).impl(
      "binary_cross_entropy",
      torch::CppFunction::makeFromBoxedFunction<refuse_unsafe_loss>());
}

void register_library_autocast() {
  auto& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    const auto op = dispatcher.findSchema(name);
    if (op && name.name.starts_with("torchvision::") &&
        name.overload_name.empty() &&
        op->hasKernelForDispatchKey(c10::DispatchKey::AutocastCUDA) &&
        !op->hasKernelForDispatchKey(kKey)) {
      library_for(kKey, "torchvision")
          .impl(
              name.name.c_str(),
              torch::CppFunction::makeFromBoxedFunction<in_float32>());
    }
  }
}

}  // namespace uncuda::sim
