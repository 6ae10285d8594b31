// A shorter way to the CPU kernel for the commonest signatures: a tensor, then
// perhaps a tensor and a scalar, giving a new tensor. It skips the boxing,
// which costs as much as a small operator itself.
#include <c10/core/impl/LocalDispatchKeySet.h>

#include "sim/checking.h"
#include "sim/gpu_memory.h"
#include "sim/host_kernel.h"
#include "sim/host_views.h"
#include "sim/kernels.h"
#include "sim/storage.h"
#include "sim/values.h"

namespace uncuda::sim {
namespace {

using at::Scalar;
using at::Tensor;

// Null where the general path is needed.
const Tensor* on_host(const Tensor& tensor, c10::DeviceIndex device) {
  if (!on_device(tensor)) {
    return tensor.defined() && tensor.dim() == 0 ? &tensor : nullptr;
  }
  // Half precision may need a second try in float32.
  const bool plain = tensor.device().index() == device &&
                     !c10::isReducedFloatingType(tensor.scalar_type()) &&
                     tensor.scalar_type() != at::kComplexHalf;
  return plain ? lasting_view(tensor) : nullptr;
}

const Scalar* on_host(const Scalar& scalar, c10::DeviceIndex /*device*/) {
  return &scalar;
}

template <typename... Rest>
class PlainKernel {
 public:
  PlainKernel(const c10::OperatorHandle& op, const Traits& traits)
      : op_(op.typed<Tensor(const Tensor&, const Rest&...)>()),
        traits_(traits),
        concerns_strict_(concerns_strict(traits)) {}

  Tensor operator()(const Tensor& self, const Rest&... rest) const {
    const bool is_checked = is_checking.load(std::memory_order_relaxed) &&
                            (concerns_strict_ || check_settings.sanitizes);
    if (on_device(self) && !is_checked &&
        !skips_computing.load(std::memory_order_relaxed)) {
      const c10::DeviceIndex device = self.device().index();
      if (auto result =
              run(device, on_host(self, device), on_host(rest, device)...)) {
        return std::move(*result);
      }
    }
    c10::Stack stack{self, rest...};
    run_on_host(op_, traits_, c10::DispatchKey::CPU, stack);
    return std::move(stack.back()).toTensor();
  }

 private:
  std::optional<Tensor> run(
      c10::DeviceIndex device, const Tensor* self, const Rest*... rest) const {
    if (self == nullptr || ((rest == nullptr) || ...)) {
      return std::nullopt;
    }
    HostViews views(device);
    Tensor result = op_.redispatch(
        c10::DispatchKeySet(c10::DispatchKey::CPU), *self, *rest...);
    // The arguments were not noted, so a result that aliases one cannot be
    // placed.
    if (result.unsafeGetTensorImpl()->unsafe_storage().use_count() != 1) {
      return std::nullopt;
    }
    result = views.adopt(std::move(result));
    if (traits_.uses_blas) {
      use_blas(device, false);
    }
    return result;
  }

  c10::TypedOperatorHandle<Tensor(const Tensor&, const Rest&...)> op_;
  Traits traits_;
  bool concerns_strict_;
};

// A letter for each argument and result: T for a plain tensor, S for a scalar.
std::string signature_of(const c10::FunctionSchema& schema) {
  std::string letters;
  for (const auto* list : {&schema.arguments(), &schema.returns()}) {
    for (const c10::Argument& argument : *list) {
      const auto kind = argument.real_type()->kind();
      const bool plain = argument.alias_info() == nullptr;
      letters += plain && kind == c10::TensorType::Kind ? 'T'
                 : kind == c10::NumberType::Kind        ? 'S'
                                                        : '?';
    }
    letters += '>';
  }
  return letters;
}

template <typename... Rest>
void register_as(const c10::OperatorHandle& op, const std::string& name) {
  library_for(c10::DispatchKey::PrivateUse1)
      .impl(name.c_str(), PlainKernel<Rest...>(op, Traits::of(op)));
}

}  // namespace

bool register_plain_kernel(
    const c10::OperatorHandle& op, const std::string& name) {
  const std::string signature = signature_of(op.schema());
  if (signature == "T>T>") {
    register_as<>(op, name);
  } else if (signature == "TT>T>") {
    register_as<Tensor>(op, name);
  } else if (signature == "TS>T>") {
    register_as<Scalar>(op, name);
  } else if (signature == "TTS>T>") {
    register_as<Tensor, Scalar>(op, name);
  } else {
    return false;
  }
  return true;
}

}  // namespace uncuda::sim
