// Puts the CPU's kernels in place of torch_npu's that compute. Those that
// allocate, view, copy or cast stay, as does its fallback for what it lacks.

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/_pack_padded_sequence.h>
#include <ATen/ops/_pad_packed_sequence.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_strided.h>
#include <c10/core/DeviceGuard.h>
#include <c10/util/ScopeExit.h>
#include <dlfcn.h>
#include <torch/library.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <set>

#include "host_tensors.h"

namespace mock_cann {
namespace {

using Key = c10::DispatchKey;
using Operator = c10::OperatorHandle;
using Stack = std::vector<c10::IValue>;
using Names = std::set<std::string_view>;

const Names kLeftToTorchNpu{
    "_copy_from_and_resize",
    "_has_compatible_shallow_copy_type",
    "_lazy_clone",
    "_local_scalar_dense",
    "_pack_padded_sequence",
    "_pad_packed_sequence",
    "_pin_memory",
    "_to_copy",
    "as_strided_",
    "clone",
    "empty",
    "empty_like",
    "empty_strided",
    "is_pinned",
    "is_set_to",
    "new_empty_strided",
    "record_stream",
    "resize_",
    "resize_as_",
    "set_"};
// Off the CPU, torch's own versions need fused cells that only devices have.
const Names kRecurrentCells{"gru_cell", "lstm_cell"};
const Names kRecurrentLayers{"gru", "lstm"};

using Change = std::function<at::Tensor(const at::Tensor&)>;

c10::IValue map_tensors(const c10::IValue& value, const Change& change) {
  if (value.isTensor() && value.toTensor().defined()) {
    return change(value.toTensor());
  }
  if (value.isList()) {
    auto items = value.toList().copy();
    for (size_t at = 0; at < items.size(); ++at) {
      items.set(at, map_tensors(items.get(at), change));
    }
    return items;
  }
  return value;
}

Stack map_tensors(Stack values, const Change& change) {
  for (auto& value : values) {
    value = map_tensors(value, change);
  }
  return values;
}

at::Tensor host_view(const at::Tensor& tensor) {
  const auto& storage = tensor.storage();
  TORCH_CHECK(
      storage.nbytes() || !tensor.numel(),
      "mock CANN: the tensor's memory was freed");
  auto view = mock_cann::host_view(
      storage.mutable_data(), storage.nbytes(), tensor.scalar_type(),
      tensor.sizes(), tensor.strides(), tensor.storage_offset());
  view._set_conj(tensor.is_conj());
  view._set_neg(tensor.is_neg());
  return view;
}

at::Tensor shape_only(const at::Tensor& tensor) {
  return at::empty_strided(
      tensor.sizes(), tensor.strides(), tensor.options().device(at::kMeta));
}

// Indices, and scalars that are only read, may be on the host.
at::Device common_device(const Operator& op, const Stack& arguments) {
  std::optional<at::Device> common;
  const auto meet = [&](at::Device device) {
    TORCH_CHECK(
        device.is_privateuseone() && device == common.value_or(device),
        "Expected all tensors to be on the same device, but ",
        op.operator_name(), " found one on ", device);
    common = device;
  };
  for (size_t at = 0; at < arguments.size(); ++at) {
    const auto& formal = op.schema().arguments()[at];
    const bool indexes = arguments[at].isOptionalTensorList();
    const bool written = formal.alias_info() && formal.alias_info()->isWrite();
    map_tensors(arguments[at], [&](const at::Tensor& tensor) {
      if (!tensor.is_cpu() || written || (tensor.dim() && !indexes)) {
        meet(tensor.device());
      }
      return tensor;
    });
  }
  for (const auto& argument : arguments) {
    if (argument.isDevice() && argument.toDevice().is_privateuseone()) {
      const auto named = argument.toDevice();
      return named.has_index()
                 ? named
                 : at::Device(
                       named.type(),
                       static_cast<at::DeviceIndex>(current_device()));
    }
  }
  TORCH_CHECK(common, op.operator_name(), " has no operand on the device");
  return *common;
}

template <typename Function>
Function* torch_npu_function(const char* symbol) {
  return reinterpret_cast<Function*>(
      dlsym(dlopen("libtorch_npu.so", RTLD_LAZY | RTLD_NOLOAD), symbol));
}

// `getDefaultNPUGenerator`. torch_npu 2.9 does not offer it to torch.
const at::Generator& default_generator(at::Device device) {
  static const auto get =
      torch_npu_function<const at::Generator&(c10::DeviceIndex)>(
          "_ZN6at_npu6detail22getDefaultNPUGeneratorEa");
  return get(device.index());
}

// The CPU's generator draws for the device's, by that one's seed and offset.
void call_seeded(const Operator& op, Stack& stack, at::Generator source) {
  static std::mutex borrowed;
  const std::lock_guard lock(borrowed);
  auto host = at::detail::getDefaultCPUGenerator();
  const auto state = host.get_state();
  const auto restore = c10::make_scope_exit([&] { host.set_state(state); });
  host.set_current_seed(
      c10::get_hash(source.current_seed(), source.get_offset()));
  source.set_offset(source.get_offset() + 4);
  op.callBoxed(stack);
}

// An operator's arguments, with substitutes on the CPU or the meta device.
class Call {
 public:
  Call(
      const Operator& op, const Stack& arguments, at::Device device,
      at::DeviceType where)
      : op_(op), device_(device) {
    const OnChip hidden;
    arguments_ = map_tensors(arguments, [&](const at::Tensor& tensor) {
      if (tensor.is_cpu()) {
        return tensor;
      }
      auto& substitute = substitutes_[tensor.unsafeGetTensorImpl()];
      if (!substitute.defined()) {
        substitute = where == at::kCPU ? host_view(tensor) : shape_only(tensor);
      }
      return substitute;
    });
    if (where == at::kCPU && op.hasTag(at::Tag::nondeterministic_seeded)) {
      generator_ = default_generator(device);
    }
    for (auto& argument : arguments_) {
      if (argument.isDevice()) {
        argument = at::Device(where);
      } else if (argument.isGenerator()) {
        const auto given = std::exchange(argument, {}).toGenerator();
        TORCH_CHECK(
            given.device().is_privateuseone(),
            "Expected a 'npu' device type for generator but found '",
            given.device().type(), "'");
        generator_ = generator_.defined() ? given : generator_;
      }
    }
  }

  Stack run() const {
    const OnChip hidden;
    Stack stack = arguments_;
    if (generator_.defined()) {
      call_seeded(op_, stack, generator_);
    } else {
      op_.callBoxed(stack);
    }
    return stack;
  }

  // Makes the results the device's. The arguments must still be alive.
  Stack deliver(Stack results) const {
    const OnChip hidden;
    for (const auto& [impl, substitute] : substitutes_) {
      if (substitute.sizes() != impl->sizes()) {
        const auto values = substitute.clone();
        fill(original(substitute).resize_(values.sizes()), values);
      }
    }
    for (size_t at = 0; at < results.size(); ++at) {
      const bool is_argument = op_.schema().returns()[at].alias_info();
      results[at] = map_tensors(results[at], [&](const at::Tensor& result) {
        return is_argument
                   ? original(result)
                   : fill(
                         at::empty(
                             result.sizes(), result.options().device(device_)),
                         result);
      });
    }
    return results;
  }

 private:
  static at::Tensor fill(const at::Tensor& tensor, const at::Tensor& values) {
    if (values.is_cpu()) {
      host_view(tensor).copy_(values);
    }
    return tensor;
  }

  at::Tensor original(const at::Tensor& wanted) const {
    const auto found = std::ranges::find_if(
        substitutes_,
        [&](const auto& pair) { return pair.second.is_same(wanted); });
    TORCH_CHECK(
        found != substitutes_.end(), op_.operator_name(),
        " returned no argument");
    return at::Tensor(
        c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>::
            reclaim_copy(found->first));
  }

  Operator op_;
  at::Device device_;
  Stack arguments_;
  at::Generator generator_;
  // It owns no tensor of the device: a graph holds only addresses.
  std::map<c10::TensorImpl*, at::Tensor> substitutes_;
};

std::vector<at::Tensor> tensors_in(const Stack& values) {
  std::vector<at::Tensor> tensors;
  map_tensors(values, [&](const at::Tensor& tensor) {
    return tensors.emplace_back(tensor);
  });
  return tensors;
}

// Only allocates the results. Each replay computes them.
Stack capture(
    const Operator& op, const Stack& arguments, at::Device device,
    aclrtStream stream) {
  Stack results;
  if (!op.schema().returns().empty()) {
    const Call shapes(op, arguments, device, at::kMeta);
    results = shapes.deliver(shapes.run());
  }
  const Call call(op, arguments, device, at::kCPU);
  launch_on_chip(
      stream, [call, places = tensors_in(
                         map_tensors(results, [](const at::Tensor& result) {
                           return host_view(result);
                         }))] {
        const auto values = tensors_in(call.run());
        for (size_t at = 0; at < places.size(); ++at) {
          places[at].copy_(values.at(at));
        }
      });
  return results;
}

Stack pop_arguments(const Operator& op, Stack* stack) {
  return torch::jit::pop(*stack, op.schema().arguments().size());
}

// `NPUStream::stream`, which also empties torch_npu's queue of launches. torch
// 2.9 has no call of its own for this. An NPUStream holds just a c10::Stream.
aclrtStream handle_of(c10::Stream stream) {
  static const auto handle = torch_npu_function<aclrtStream(c10::Stream*)>(
      "_ZNK7c10_npu9NPUStream6streamEv");
  return handle(&stream);
}

void run_on_host(const Operator& op, Stack* stack) {
  const Stack arguments = pop_arguments(op, stack);
  const at::Device device = common_device(op, arguments);
  const c10::DeviceGuard guard(device);
  aclrtStream stream = handle_of(
      c10::impl::getDeviceGuardImpl(device.type())->getStream(device));
  Stack results;
  if (is_capturing(stream)) {
    results = capture(op, arguments, device, stream);
  } else {
    const Call call(op, arguments, device, at::kCPU);
    results = call.deliver(call.run());
  }
  stack->insert(stack->end(), results.begin(), results.end());
}

// The chip's LSTM takes a packed sequence with its padding, as rows, and gives
// one by step and sequence. See op-plugin's `lstm_npu_output_size`.
void call_packed_lstm(const Operator& op, Stack& values) {
  TORCH_CHECK(
      values[5].toInt() <= 2, "mock CANN: a packed LSTM has at most 2 layers");
  const auto sizes = values[1].toTensor();
  const auto batch = sizes[0].item<int64_t>();
  const auto padded = values[0].toTensor().unflatten(0, {sizes.numel(), batch});
  const auto lengths = sizes.unsqueeze(1).gt(at::arange(batch)).sum(0);
  values[0] = std::get<0>(at::_pack_padded_sequence(padded, lengths, false));
  op.callBoxed(values);
  values[0] = std::get<0>(
      at::_pad_packed_sequence(values[0].toTensor(), sizes, false, 0, 0));
}

// By copies that autograd follows. The weights take the input's type.
void run_on_copies(const Operator& op, Stack* stack) {
  Stack values = pop_arguments(op, stack);
  const at::Device device = values.front().toTensor().device();
  const auto type = values.front().toTensor().scalar_type();
  values = map_tensors(values, [&](const at::Tensor& tensor) {
    return tensor.is_floating_point() ? tensor.cpu().to(type) : tensor.cpu();
  });
  if (const auto dropout = op.schema().argumentIndexWithName("dropout")) {
    values[*dropout] = 0.0;  // The chip's layers ignore it.
  }
  if (op.schema().overload_name() == "data") {
    call_packed_lstm(op, values);
  } else {
    op.callBoxed(values);
  }
  values = map_tensors(
      values, [&](const at::Tensor& tensor) { return tensor.to(device); });
  stack->insert(stack->end(), values.begin(), values.end());
}

const c10::SafeKernelFunction* real_copy;

// Between devices, torch_npu copies all but plain blocks with compiled
// operators. So layouts and types are changed on each side.
void copy_in_plain_blocks(
    const Operator& op, c10::DispatchKeySet keys, Stack* stack) {
  const auto to = torch::jit::peek(*stack, 0, 3).toTensor();
  auto& from = torch::jit::peek(*stack, 1, 3).toTensor();
  if (to.is_privateuseone() && from.is_privateuseone() &&
      to.device() != from.device()) {
    if (!to.is_contiguous()) {
      from = at::empty(to.sizes(), to.options()).copy_(from);
    } else if (
        !from.is_contiguous() || from.sizes() != to.sizes() ||
        from.dtype() != to.dtype()) {
      from =
          at::empty(to.sizes(), to.options().device(from.device())).copy_(from);
    }
  }
  real_copy->callBoxed(op, keys, stack);
}

template <Key kKey>
void run_torchs_own(const Operator& op, Stack* stack) {
  op.callBoxedForDispatchKey(kKey, *stack);
}

bool is_view(const Operator& op) {
  return std::ranges::any_of(op.schema().returns(), [](const auto& result) {
    return result.alias_info() && !result.alias_info()->isWrite();
  });
}

template <auto* kKernel>
void replace(const Operator& op, std::initializer_list<Key> keys) {
  static auto& library = *new torch::Library(
      torch::Library::IMPL, "aten", std::nullopt, __FILE__, __LINE__);
  for (const Key key : keys) {
    library.impl(
        c10::toString(op.operator_name()).c_str(),
        torch::dispatch(
            key, torch::CppFunction::makeFromBoxedFunction<kKernel>()));
  }
}

void replace_kernel(const Operator& op, std::string_view name) {
  const auto has = [&](Key key) { return op.hasKernelForDispatchKey(key); };
  const auto both = {Key::PrivateUse1, Key::AutogradPrivateUse1};
  if (name == "copy_") {
    real_copy = new auto(op.getComputedKernelForDispatchKey(Key::PrivateUse1));
    replace<copy_in_plain_blocks>(op, {Key::PrivateUse1});
  } else if (kRecurrentLayers.contains(name)) {
    // The key for autograd is uncuda's, whose kernel calls this one.
    replace<run_on_copies>(op, {Key::PrivateUse1});
  } else if (kRecurrentCells.contains(name)) {
    replace<run_on_copies>(op, both);
  } else if (has(Key::CompositeImplicitAutograd) && !has(Key::CPU)) {
    replace<run_torchs_own<Key::CompositeImplicitAutograd>>(op, both);
  } else if (op.hasComputedKernelForDispatchKey(Key::CPU)) {
    replace<run_on_host>(op, {Key::PrivateUse1});
    if (has(Key::AutogradPrivateUse1) && has(Key::Autograd)) {
      // torch_npu's own derivative calls the chip's operators.
      replace<run_torchs_own<Key::Autograd>>(op, {Key::AutogradPrivateUse1});
    }
  }
}

struct IgnoreWarnings : c10::WarningHandler {
  void process(const c10::Warning&) override {}
};

}  // namespace

void replace_kernels() {
  static std::atomic<bool> done;
  auto& dispatcher = c10::Dispatcher::singleton();
  if (!dispatcher.findSchema({"npu::npu_fusion_attention", ""}) ||
      done.exchange(true)) {
    return;
  }
  IgnoreWarnings of_overriding;
  const c10::WarningUtils::WarningHandlerGuard quiet(&of_overriding);
  for (const auto& full_name : dispatcher.getAllOpNames()) {
    const auto op = dispatcher.findSchema(full_name);
    if (!op || !full_name.name.starts_with("aten::")) {
      continue;
    }
    const auto name = std::string_view(full_name.name).substr(6);
    if (op->hasKernelForDispatchKey(Key::PrivateUse1) && !is_view(*op) &&
        !kLeftToTorchNpu.contains(name)) {
      replace_kernel(*op, name);
    }
  }
}

}  // namespace mock_cann
