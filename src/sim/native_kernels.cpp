// Operators that are not simply the CPU's: allocation, views, and those that
// torch calls only on an accelerator.
#include <ATen/EmptyTensor.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/view_native.h>
#include <c10/core/DeviceGuard.h>

#include <algorithm>
#include <set>
#include <span>

#include "sim/arguments.h"
#include "sim/generator.h"
#include "sim/host_kernel.h"
#include "sim/host_views.h"
#include "sim/kernel_scratch.h"
#include "sim/kernels.h"
#include "sim/sanitizing.h"
#include "sim/storage.h"
#include "sim/storage_kernels.h"

namespace uncuda::sim {
namespace {

using at::Tensor;
using c10::DispatchKey;
using std::optional;

constexpr c10::DispatchKeySet kDense(DispatchKey::PrivateUse1);

c10::Device device_for(optional<c10::Device> device, optional<bool> pinned) {
  TORCH_CHECK(pinned != true, "Only dense CPU tensors can be pinned");
  return device.value_or(kSim);
}

Tensor empty(
    c10::IntArrayRef size, optional<at::ScalarType> dtype,
    optional<at::Layout> /*layout*/, optional<c10::Device> device,
    optional<bool> pinned, optional<at::MemoryFormat> format) {
  const c10::DeviceGuard guard(device_for(device, pinned));
  return mark_unset(
      at::detail::empty_generic(
          size, device_allocator(), kDense, c10::dtype_or_default(dtype),
          format));
}

Tensor empty_strided(
    c10::IntArrayRef size, c10::IntArrayRef stride,
    optional<at::ScalarType> dtype, optional<at::Layout> /*layout*/,
    optional<c10::Device> device, optional<bool> pinned) {
  const c10::DeviceGuard guard(device_for(device, pinned));
  return mark_unset(
      at::detail::empty_strided_generic(
          size, stride, device_allocator(), kDense,
          c10::dtype_or_default(dtype)));
}

// The CPU's kernel would draw from the host's generator.
std::tuple<Tensor, Tensor> native_dropout(
    const Tensor& input, double p, optional<bool> train) {
  const c10::DeviceIndex device = input.device().index();
  HostViews views(device);
  const Tensor host = views.view(input);
  const double keep = train == false ? 1 : 1 - p;
  Tensor mask = at::empty_like(host, host.options().dtype(at::kBool));
  if (train == false) {
    mask.fill_(true);
  } else {
    mask.bernoulli_(keep, host_generator(next_key({}, device)));
  }
  Tensor output = host.mul(mask).mul_(keep == 0 ? 0 : 1 / keep);
  output = views.adopt(std::move(output));
  note_work("aten::native_dropout", input, output);
  return {std::move(output), views.adopt(std::move(mask))};
}

// Half-precision cells are computed in float32 and rounded once, as on a GPU.
Tensor wide(const Tensor& tensor) {
  return tensor.to(c10::promoteTypes(tensor.scalar_type(), at::kFloat));
}

Tensor plus(const Tensor& gates, const optional<Tensor>& bias) {
  return bias && bias->defined() ? wide(gates).add(*bias) : wide(gates);
}

// The last result of each cell is the workspace of CUDA's own backward kernel.
std::tuple<Tensor, Tensor, Tensor> lstm_cell(
    const Tensor& input_gates, const Tensor& hidden_gates, const Tensor& cx,
    const optional<Tensor>& input_bias, const optional<Tensor>& hidden_bias) {
  const auto gate =
      plus(plus(input_gates, input_bias).add(hidden_gates), hidden_bias)
          .chunk(4, 1);
  const Tensor cy =
      gate[1].sigmoid().mul(cx).addcmul(gate[0].sigmoid(), gate[2].tanh());
  const auto type = input_gates.scalar_type();
  return {gate[3].sigmoid().mul(cy.tanh()).to(type), cy.to(type), input_gates};
}

std::tuple<Tensor, Tensor> gru_cell(
    const Tensor& input_gates, const Tensor& hidden_gates, const Tensor& hx,
    const optional<Tensor>& input_bias, const optional<Tensor>& hidden_bias) {
  const auto input = plus(input_gates, input_bias).chunk(3, 1);
  const auto hidden = plus(hidden_gates, hidden_bias).chunk(3, 1);
  const Tensor reset = input[0].add(hidden[0]).sigmoid();
  const Tensor update = input[1].add(hidden[1]).sigmoid();
  const Tensor fresh = input[2].addcmul(reset, hidden[2]).tanh();
  const Tensor hy = fresh.addcmul(update, hx.sub(fresh));
  return {hy.to(input_gates.scalar_type()), input_gates};
}

// Decides whether Module.cuda() keeps its Parameter objects, as it does on a
// GPU. Optimizers made earlier and tied weights depend on that.
bool has_compatible_shallow_copy_type(const Tensor& self, const Tensor& from) {
  const auto as_host = [](const Tensor& tensor) {
    const auto keys = tensor.key_set();
    return on_device(tensor)
               ? keys.remove_backend(c10::BackendComponent::PrivateUse1Bit) |
                     c10::DispatchKeySet(c10::BackendComponent::CPUBit)
               : keys;
  };
  const auto keys = as_host(self);
  const auto other = as_host(from);
  const auto both = [&](DispatchKey key) {
    return keys.has(key) && other.has(key);
  };
  return both(DispatchKey::CPU) || both(DispatchKey::SparseCPU) ||
         self.unsafeGetTensorImpl()->has_compatible_shallow_copy_type(
             from.key_set());
}

Tensor host_view(const Tensor& tensor) {
  return HostViews(tensor.device().index()).view(tensor);
}

// A kernel that makes up for what the CPU's lacks, around `run_on_host`.
class AdaptedKernel final : public c10::OperatorKernel {
 public:
  using Adapter = void (*)(const c10::OperatorHandle&, Traits, c10::Stack&);

  AdaptedKernel(Adapter adapter, ScratchRule rule, const Traits& traits)
      : adapter_(adapter), rule_(rule), traits_(traits) {}

  void operator()(
      const c10::OperatorHandle& op, c10::DispatchKeySet /*keys*/,
      c10::Stack* stack) const {
    if (rule_ == nullptr) {
      adapter_(op, traits_, *stack);
      return;
    }
    const auto given = arguments_of(op, *stack);
    const c10::SmallVector<IValue, 10> arguments(given.begin(), given.end());
    adapter_(op, traits_, *stack);
    if (const Tensor& first = arguments[0].toTensor();
        on_device(first) && first.numel() > 0) {
      Scratch scratch(first.device().index());
      rule_(arguments, scratch);
    }
  }

 private:
  Adapter adapter_;
  ScratchRule rule_;
  Traits traits_;
};

// Does nothing if this release of torch lacks the operator, or if it has been
// adapted already.
void adapt(const std::string& name, AdaptedKernel::Adapter adapter) {
  const auto dot = name.find('.');
  const auto op = c10::Dispatcher::singleton().findSchema(
      {"aten::" + name.substr(0, dot),
       dot == std::string::npos ? "" : name.substr(dot + 1)});
  const auto rules = scratch_rules();
  const auto found = std::ranges::find(rules, name, &OperatorScratch::name);
  const ScratchRule rule = found == rules.end() ? nullptr : found->rule;
  if (op && !op->hasKernelForDispatchKey(DispatchKey::PrivateUse1)) {
    library_for(DispatchKey::PrivateUse1)
        .impl(
            name.c_str(), torch::CppFunction::makeFromBoxedFunctor(
                              std::make_unique<AdaptedKernel>(
                                  adapter, rule, Traits::of(*op))));
  }
}

bool is_defined(const c10::IValue& value) {
  return value.isTensor() && value.toTensor().defined();
}

// The CPU's kernel as it is, so that only its results are charged.
void in_one_step(
    const c10::OperatorHandle& op, Traits traits, c10::Stack& stack) {
  run_on_host(op, traits, DispatchKey::CPU, stack);
}

// The arguments are the input, the dimension and half_to_float.
void softmax(const c10::OperatorHandle& op, Traits traits, c10::Stack& stack) {
  const auto values = arguments_of(op, stack);
  if (values[2].toBool() && values[0].toTensor().scalar_type() == at::kHalf) {
    values[0] = wide(values[0].toTensor());
    values[2] = false;
  }
  run_on_host(op, traits, DispatchKey::CPU, stack);
}

// The arguments are the gradient, the output, the dimension and the input's
// type.
void softmax_backward(
    const c10::OperatorHandle& op, Traits traits, c10::Stack& stack) {
  const auto values = arguments_of(op, stack);
  const bool narrows = values[3].toScalarType() == at::kHalf &&
                       values[0].toTensor().scalar_type() == at::kFloat;
  if (narrows) {
    values[3] = at::kFloat;
  }
  run_on_host(op, traits, DispatchKey::CPU, stack);
  if (narrows) {
    stack.back() = stack.back().toTensor().to(at::kHalf);
  }
}

// The weights and statistics, at `first` and the `count` - 1 places after it,
// may differ in type on CUDA.
template <std::size_t first, std::size_t count>
void batch_norm(
    const c10::OperatorHandle& op, Traits traits, c10::Stack& stack) {
  const auto values = arguments_of(op, stack).subspan(first, count);
  const bool any_float = std::ranges::any_of(values, [](const auto& value) {
    return is_defined(value) && value.toTensor().scalar_type() == at::kFloat;
  });
  std::vector<std::pair<Tensor, Tensor>> running;
  for (std::size_t at = 0; any_float && at < count; ++at) {
    if (is_defined(values[at]) &&
        c10::isReducedFloatingType(values[at].toTensor().scalar_type())) {
      const Tensor narrow = values[at].toTensor();
      values[at] = wide(narrow);
      if (op.schema().arguments()[first + at].name().starts_with("running")) {
        running.emplace_back(narrow, values[at].toTensor());
      }
    }
  }
  run_on_host(op, traits, DispatchKey::CPU, stack);
  for (const auto& [narrow, updated] : running) {
    host_view(narrow).copy_(host_view(updated));
  }
}

// CUDA's kernel takes float32 parameters with moments in bfloat16.
void fused_adam(
    const c10::OperatorHandle& op, Traits traits, c10::Stack& stack) {
  const auto values = arguments_of(op, stack);
  const auto parameters = values[0].toListRef();
  const auto moments = values[2].toListRef();
  traits.always_widens = !parameters.empty() && !moments.empty() &&
                         parameters[0].toTensor().scalar_type() !=
                             moments[0].toTensor().scalar_type();
  run_on_host(op, traits, DispatchKey::CPU, stack);
}

// CUDA's draws stop at 2^-24, so that sampling can divide by them. The CPU's go
// lower, and in float16 round to 0.
void exponential(
    const c10::OperatorHandle& op, Traits traits, c10::Stack& stack) {
  const double rate = arguments_of(op, stack)[1].toDouble();
  run_on_host(op, traits, DispatchKey::CPU, stack);
  if (const Tensor& drawn = stack.back().toTensor();
      on_device(drawn) && drawn.scalar_type() == at::kHalf) {
    host_view(drawn).clamp_min_(0x1p-24 / std::max(rate, 1.0));
  }
}

// CUDA's kernel takes scales of any type, and any layout. The CPU's reads rows
// as aligned vectors, and crashes or reads past those that are not.
void int8_product(
    const c10::OperatorHandle& op, Traits traits, c10::Stack& stack) {
  const auto values = arguments_of(op, stack);
  const Tensor x = values[0].toTensor();
  const Tensor weight = values[1].toTensor();
  const Tensor scales = values[2].toTensor();
  TORCH_CHECK(
      x.dim() == 2 && weight.dim() == 2 && x.size(1) == weight.size(1) &&
          scales.dim() == 1 && scales.size(0) == weight.size(0),
      "Expected x of shape (M, K), a weight of (N, K), and N scales");
  if (x.scalar_type() != scales.scalar_type()) {
    values[0] = x.to(at::kFloat);
    values[2] = scales.to(at::kFloat);
  }
  const std::int64_t padding = -x.size(1) & 15;
  for (c10::IValue& value : values) {
    const Tensor tensor = value.toTensor();
    if (padding != 0 && tensor.dim() == 2) {
      value = at::constant_pad_nd(tensor, {0, padding}).contiguous();
    } else if (!tensor.is_contiguous() || tensor.storage_offset() % 16 != 0) {
      value = tensor.clone(at::MemoryFormat::Contiguous);
    }
  }
  run_on_host(op, traits, DispatchKey::CPU, stack);
  stack.back() = stack.back().toTensor().to(x.scalar_type());
}

// CUDA has a choice of methods, which all give the same decomposition.
void svd(const c10::OperatorHandle& op, Traits traits, c10::Stack& stack) {
  IValue& driver = arguments_of(op, stack)[3];
  TORCH_CHECK(
      driver.isNone() ||
          is_one_of(driver.toStringRef(), {"gesvd", "gesvdj", "gesvda"}),
      "torch.linalg.svd: unknown svd driver ", driver,
      "; it must be gesvd, gesvdj or gesvda");
  driver = IValue();
  run_on_host(op, traits, DispatchKey::CPU, stack);
}

// CUDA's kernels take bool too.
void absolute(const c10::OperatorHandle& op, Traits traits, c10::Stack& stack) {
  const auto values = arguments_of(op, stack);
  if (const Tensor input = values[0].toTensor();
      input.scalar_type() == at::kBool) {
    const Tensor out = values[1].toTensor().resize_as_(input).copy_(input);
    torch::jit::drop(stack, 2);
    stack.emplace_back(out);
  } else {
    run_on_host(op, traits, DispatchKey::CPU, stack);
  }
}

void trace(const c10::OperatorHandle& op, Traits traits, c10::Stack& stack) {
  if (IValue& input = stack.back();
      input.toTensor().scalar_type() == at::kBool) {
    input = input.toTensor().to(at::kLong);
  }
  run_on_host(op, traits, DispatchKey::CPU, stack);
}

// CUDA's kernel takes complex numbers too.
void nansum(const c10::OperatorHandle& op, Traits traits, c10::Stack& stack) {
  IValue& input = arguments_of(op, stack)[0];
  if (const Tensor given = input.toTensor(); given.is_complex()) {
    input = given.masked_fill(given.isnan(), 0);
    c10::Dispatcher::singleton()
        .findSchemaOrThrow("aten::sum", "dim_IntList")
        .callBoxed(stack);
  } else {
    run_on_host(op, traits, DispatchKey::CPU, stack);
  }
}

void register_adapted_kernels() {
  adapt("_linalg_svd", svd);
  adapt("_linalg_svd.U", svd);
  adapt("abs.out", absolute);
  adapt("trace", trace);
  adapt("nansum", nansum);
  if (c10::Dispatcher::singleton().findSchema(
          {"aten::_fused_rms_norm_backward", ""})) {
    adapt("_fused_rms_norm", in_one_step);
  }
  for (const std::string name : {"_softmax", "_log_softmax"}) {
    adapt(name, softmax);
    adapt(name + "_backward_data", softmax_backward);
  }
  adapt("exponential_", exponential);
  adapt("_weight_int8pack_mm", int8_product);
  adapt("native_batch_norm", batch_norm<1, 4>);
  adapt("native_batch_norm_backward", batch_norm<2, 5>);
  for (const std::string name : {"_fused_adam_", "_fused_adamw_"}) {
    adapt(name, fused_adam);
    adapt(name + ".tensor_lr", fused_adam);
  }
  for (const OperatorScratch& scratch : scratch_rules()) {
    adapt(std::string(scratch.name), in_one_step);
  }
}

void record_stream(Tensor& self, c10::Stream /*stream*/) {
  note_loan(self.storage().data());
}

Tensor adopt(const Tensor& host, std::int64_t device) {
  return HostViews(resolve_index(static_cast<c10::DeviceIndex>(device)))
      .adopt(host);
}

// Results that alias an input, or each other, do so on the device too.
std::vector<Tensor> adopt_results(
    at::TensorList results, c10::IntArrayRef devices, at::TensorList inputs) {
  std::vector<Tensor> adopted(results.size());
  for (const std::int64_t device : std::set(devices.begin(), devices.end())) {
    HostViews views(static_cast<c10::DeviceIndex>(device));
    for (const Tensor& input : inputs) {
      if (input.device().index() == device) {
        views.view(input.storage());
      }
    }
    for (std::size_t at = 0; at < results.size(); ++at) {
      if (devices[at] == device) {
        adopted[at] = views.adopt(results[at]);
      }
    }
  }
  note_work("a compiled graph", inputs, adopted);
  return adopted;
}

void follow(const Tensor& tensor, const Tensor& host) {
  follow_host(tensor.storage(), host.storage());
}

}  // namespace

void register_native_kernels() {
  auto& aten = library_for(DispatchKey::PrivateUse1);
  aten.impl("empty.memory_format", TORCH_FN(empty));
  aten.impl("empty_strided", TORCH_FN(empty_strided));
  aten.impl("as_strided", TORCH_FN(at::native::as_strided_tensorimpl));
  aten.impl("view", TORCH_FN(at::native::view));
  aten.impl("_reshape_alias", TORCH_FN(at::native::_reshape_alias));
  aten.impl("native_dropout", TORCH_FN(native_dropout));
  aten.impl("_lazy_clone", TORCH_FN(clone_on_write));
  aten.impl("record_stream", TORCH_FN(record_stream));
  register_adapted_kernels();
  register_composite("_thnn_fused_lstm_cell", TORCH_FN(lstm_cell));
  register_composite("_thnn_fused_gru_cell", TORCH_FN(gru_cell));
  for (const DispatchKey key :
       {DispatchKey::PrivateUse1, DispatchKey::SparsePrivateUse1,
        DispatchKey::AutogradPrivateUse1}) {
    library_for(key).impl(
        "_has_compatible_shallow_copy_type",
        TORCH_FN(has_compatible_shallow_copy_type));
  }

  // For Python: Inductor's kernels and shared memory work on host tensors.
  static auto* const own =
      new torch::Library(torch::Library::DEF, "_uncuda", {}, "uncuda", 0);
  own->def("host_view(Tensor tensor) -> Tensor", TORCH_FN(host_view));
  own->def("adopt(Tensor host, int device) -> Tensor", TORCH_FN(adopt));
  own->def(
      "adopt_results(Tensor[] results, int[] devices, Tensor[] inputs) -> "
      "Tensor[]",
      TORCH_FN(adopt_results));
  own->def("follow(Tensor tensor, Tensor host) -> ()", TORCH_FN(follow));
}

}  // namespace uncuda::sim
