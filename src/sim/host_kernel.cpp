#include "sim/host_kernel.h"

#include <algorithm>
#include <span>
#include <string_view>

#include "sim/arguments.h"
#include "sim/checking.h"
#include "sim/deciding.h"
#include "sim/devices.h"
#include "sim/generator.h"
#include "sim/gpu_memory.h"
#include "sim/host_views.h"
#include "sim/host_watch.h"
#include "sim/storage.h"
#include "sim/strict_rules.h"
#include "sim/values.h"

namespace uncuda::sim {
namespace {

// What CUDA's kernels also take from the host.
bool may_be_on_host(
    const c10::Argument& argument, const IValue& value,
    const at::Tensor& tensor) {
  return (tensor.dim() == 0 && !is_written(argument)) ||
         value.isOptionalTensorList() ||
         is_one_of(
             argument.name(),
             {"input_lengths", "target_lengths", "scalars", "p", "nested_size",
              "nested_strides", "offsets", "cpu_nested_shape_example"});
}

std::string cuda_name(c10::Device device) {
  return device.type() == kSim ? "cuda:" + std::to_string(device.index())
                               : device.str();
}

constexpr std::int64_t kHugeTensor = 1 << 28;

// Stops at once where watching the host would first let it fill up.
void require_room_for(
    const c10::FunctionSchema& schema, const c10::Argument& argument,
    const at::Tensor& tensor) {
  if (!skips_computing && is_written(argument) && tensor.has_storage() &&
      is_one_of(
          schema.name(), {"aten::fill_", "aten::zero_", "aten::copy_",
                          "aten::normal_", "aten::uniform_"})) {
    require_host_memory(std::min(tensor.nbytes(), tensor.storage().nbytes()));
  }
}

struct Survey {
  c10::DeviceIndex device = -1;
  // An argument's device that differs from the above.
  std::optional<c10::Device> stray;
  // A half-precision type that an argument or its parts have, if any.
  at::ScalarType half = at::kFloat;
};

Survey survey(
    const c10::FunctionSchema& schema, const Traits& traits,
    std::span<IValue> values) {
  Survey found;
  const auto meet = [&](c10::DeviceIndex index) {
    if (found.device < 0) {
      found.device = index;
    } else if (found.device != index) {
      found.stray.emplace(kSim, index);
    }
  };
  for (std::size_t at = 0; at < values.size(); ++at) {
    const IValue& value = values[at];
    if (value.isDevice() && value.toDevice().type() == kSim) {
      const auto index = value.toDevice().index();
      meet(
          index < 0 && found.device >= 0 ? found.device : resolve_index(index));
    }
    for_each_tensor(value, [&](const at::Tensor& tensor) {
      if (on_device(tensor)) {
        meet(tensor.device().index());
        if (tensor.numel() > kHugeTensor) [[unlikely]] {
          require_room_for(schema, schema.arguments()[at], tensor);
        }
        if (c10::isReducedFloatingType(tensor.scalar_type())) {
          found.half = tensor.scalar_type();
        } else if (tensor.scalar_type() == at::kComplexHalf) {
          found.half = at::kHalf;
        }
      } else if (
          traits.loops ||
          !may_be_on_host(schema.arguments()[at], value, tensor)) {
        found.stray = tensor.device();
      }
    });
  }
  if (found.device < 0) {
    found.device = resolve_index(-1);
  }
  return found;
}

void call_cpu(
    const c10::OperatorHandle& op, c10::DispatchKey key, c10::Stack& stack) {
  if (skips_computing.load(std::memory_order_relaxed)) [[unlikely]] {
    compute_or_skip(op, key, stack);
  } else {
    op.redispatchBoxed(c10::DispatchKeySet(key), &stack);
  }
}

bool lacks_half_kernel(const c10::Error& error) {
  const std::string_view message = error.what_without_backtrace();
  return message.find("not implemented for 'Half'") != std::string::npos ||
         message.find("not implemented for 'ComplexHalf'") !=
             std::string::npos ||
         message.find("not implemented for 'BFloat16'") != std::string::npos;
}

// CUDA has half-precision kernels for operators that the CPU has only in
// float32. Those are computed in float32 and rounded once.
void call_cpu_widening(
    const c10::OperatorHandle& op, c10::DispatchKey key, at::ScalarType half,
    bool always, c10::Stack& stack) {
  const auto& arguments = op.schema().arguments();
  const std::size_t base = stack.size() - arguments.size();
  const c10::SmallVector<IValue, 8> narrow(
      stack.data() + base, stack.data() + stack.size());
  try {
    if (!always) {
      call_cpu(op, key, stack);
      return;
    }
  } catch (const c10::Error& error) {
    if (!lacks_half_kernel(error)) {
      throw;
    }
  }
  stack.resize(base);
  std::vector<std::pair<at::Tensor, at::Tensor>> written;
  for (std::size_t at = 0; at < narrow.size(); ++at) {
    convert_tensors(
        stack.emplace_back(narrow[at]), [&](const at::Tensor& tensor) {
          if (!tensor.defined() ||
              c10::toRealValueType(tensor.scalar_type()) != half) {
            return tensor;
          }
          at::Tensor wide =
              tensor.to(tensor.is_complex() ? at::kComplexFloat : at::kFloat);
          if (is_written(arguments[at])) {
            written.emplace_back(tensor, wide);
          }
          return wide;
        });
  }
  call_cpu(op, key, stack);
  for (const auto& [tensor, wide] : written) {
    if (tensor.sizes() != wide.sizes()) {
      tensor.resize_as_(wide);
    }
    tensor.copy_(wide);
  }
  for (IValue& result : std::span(stack).subspan(base)) {
    convert_tensors(result, [&](const at::Tensor& tensor) {
      const auto type =
          tensor.defined() ? tensor.scalar_type() : at::ScalarType::Undefined;
      if (type == at::kComplexFloat && half == at::kHalf) {
        return tensor.to(at::kComplexHalf);
      }
      return type == at::kFloat ? tensor.to(half) : tensor;
    });
  }
}

void view_argument(IValue& value, bool only_read, HostViews& views) {
  if (value.isStorage()) {
    value = views.view(value.toStorage());
  } else if (value.isDevice() && value.toDevice().type() == kSim) {
    value = c10::Device(at::kCPU);
  } else {
    convert_tensors(value, [&](const at::Tensor& tensor) {
      return only_read ? views.view_for_reading(tensor) : views.view(tensor);
    });
  }
}

// Comes before any view is made, since a storage's data may move.
void prepare_writes(
    const c10::FunctionSchema& schema, std::span<IValue> values) {
  for (std::size_t at = 0; at < values.size(); ++at) {
    if (is_written(schema.arguments()[at])) {
      for_each_tensor(values[at], [](const at::Tensor& tensor) {
        if (on_device(tensor) && tensor.has_storage()) {
          prepare_write(tensor.storage());
        }
      });
    }
  }
}

struct Written {
  const c10::AliasInfo* alias;
  IValue original;
  IValue view;
};

void carry_back(const Written& written, HostViews& views) {
  const auto carry = [&](const IValue& original, const IValue& view) {
    if (original.isTensor() && on_device(original.toTensor())) {
      views.carry_back(original.toTensor(), view.toTensor());
    }
  };
  carry(written.original, written.view);
  if (holds_tensors(written.original)) {
    const auto originals = written.original.toListRef();
    for (std::size_t at = 0; at < originals.size(); ++at) {
      carry(originals[at], written.view.toListRef()[at]);
    }
  }
}

void run_on_views(
    const c10::OperatorHandle& op, const Traits& traits,
    c10::DispatchKey host_key, const Survey& found, c10::Stack& stack) {
  const c10::FunctionSchema& schema = op.schema();
  const std::size_t base = stack.size() - schema.arguments().size();
  const std::span values = std::span(stack).subspan(base);
  const bool with_bias = traits.adds_bias && values[0].toTensor().dim() == 1;
  const bool takes_care = writes_need_care.load(std::memory_order_relaxed);
  if (takes_care) [[unlikely]] {
    prepare_writes(schema, values);
  }

  {
    HostViews views(found.device, traits.has_large_scratch);
    c10::SmallVector<Written, 2> written;
    for (std::size_t at = 0; at < values.size(); ++at) {
      const c10::Argument& argument = schema.arguments()[at];
      if (is_written(argument)) {
        written.push_back({argument.alias_info(), values[at], {}});
      }
      // Batch norm writes its running statistics, though its schema omits that.
      const bool only_read =
          !traits.may_alter_views && !is_written(argument) &&
          !(takes_care && argument.name().starts_with("running_"));
      view_argument(values[at], only_read, views);
      if (is_written(argument)) {
        written.back().view = values[at];
      }
    }
    if (traits.reads_requires_grad) {
      values[1].toTensor().set_requires_grad(
          !values[1].toTensor().is_inference());
    }
    if (traits.generator >= 0) {
      IValue& value = values[traits.generator];
      value = host_generator(
          next_key(value.toOptional<at::Generator>(), found.device));
    }

    if (found.half == at::kFloat) {
      call_cpu(op, host_key, stack);
    } else {
      call_cpu_widening(op, host_key, found.half, traits.always_widens, stack);
    }

    for (const Written& argument : written) {
      carry_back(argument, views);
      // A loop leaves this to the operators that it calls, which saw only
      // views.
      if (traits.loops) {
        for_each_tensor(argument.original, [](const at::Tensor& tensor) {
          if (!tensor.is_inference()) {
            tensor.unsafeGetTensorImpl()->bump_version();
          }
        });
      }
    }
    for (std::size_t at = 0; at < schema.returns().size(); ++at) {
      const c10::AliasInfo* alias = schema.returns()[at].alias_info();
      const auto* same =
          std::ranges::find_if(written, [&](const Written& argument) {
            return alias != nullptr &&
                   (written.size() == 1 ? alias->isWrite()
                                        : *alias == *argument.alias);
          });
      if (same != written.end()) {
        stack[base + at] = same->original;
      } else {
        convert_tensors(stack[base + at], [&](at::Tensor result) {
          return views.adopt(std::move(result));
        });
      }
    }
  }
  if (traits.uses_blas && host_key == c10::DispatchKey::CPU) {
    use_blas(found.device, with_bias);
  }
}

}  // namespace

Traits Traits::of(const c10::FunctionSchema& schema) {
  Traits traits;
  for (std::size_t at = 0; at < schema.arguments().size(); ++at) {
    const auto type = schema.arguments()[at].type();
    if (type->kind() == c10::OptionalType::Kind &&
        type->containedType(0)->kind() == c10::GeneratorType::Kind) {
      traits.generator = static_cast<int>(at);
    }
  }
  std::string_view name = schema.name();
  if (!name.starts_with("aten::")) {
    traits.mixes_devices = true;
    traits.may_alter_views = true;
    return traits;
  }
  name.remove_prefix(6);
  const auto& results = schema.returns();
  const bool is_view = !results.empty() && results[0].alias_info() != nullptr &&
                       !is_written(results[0]);
  traits.direct = is_view || name.starts_with("_nested_tensor_s") ||
                  is_one_of(
                      name, {"is_set_to", "is_pinned", "_nnz", "sparse_dim",
                             "dense_dim", "is_coalesced", "_coalesced_"});
  traits.mixes_devices = is_one_of(
      name, {"copy_", "copy_sparse_to_sparse_", "resize_as_", "empty_like",
             "_to_copy"});
  traits.indexes = name == "index";
  traits.loops = name.starts_with("_foreach_");
  traits.reads_requires_grad = name == "_sparse_mm_reduce_impl";
  traits.may_alter_views = traits.reads_requires_grad;
  traits.always_widens = is_one_of(
      name,
      {"embedding_dense_backward", "_embedding_bag_backward",
       "_embedding_bag_dense_backward", "_fft_r2c", "_fft_c2r", "_fft_c2c"});
  traits.has_large_scratch = name.find("conv") != std::string_view::npos;
  traits.adds_bias = is_one_of(name, {"addmm", "_addmm_activation"});
  if (name.ends_with('_')) {
    name.remove_suffix(1);
  }
  traits.name = name;
  traits.uses_blas =
      traits.adds_bias || is_one_of(
                              name, {"mm", "addmm", "bmm", "baddbmm", "addbmm",
                                     "addmv", "dot", "vdot"});
  return traits;
}

Traits Traits::of(const c10::OperatorHandle& op) {
  Traits traits = of(op.schema());
  if (!traits.name.empty()) {
    traits.strict_rule = strict_rule_for(traits.name);
    traits.may_wait = may_have_host_wait(op, traits.name);
  }
  return traits;
}

void run_on_host(
    const c10::OperatorHandle& op, const Traits& traits,
    c10::DispatchKey host_key, c10::Stack& stack) {
  if (traits.direct) {
    call_cpu(op, host_key, stack);
    return;
  }
  check_launches();
  const c10::FunctionSchema& schema = op.schema();
  const std::span values = arguments_of(op, stack);
  const Survey found = survey(schema, traits, values);
  if (found.stray && traits.loops) {
    call_cpu(op, host_key, stack);
    return;
  }
  TORCH_CHECK(
      !found.stray || !traits.indexes,
      "indices should be either on cpu or on the same device as the indexed "
      "tensor (",
      cuda_name(values[0].toTensor().device()), ")");
  TORCH_CHECK(
      !found.stray || traits.mixes_devices,
      "Expected all tensors to be on the same device, but found at least two "
      "devices, ",
      cuda_name({kSim, found.device}), " and ", cuda_name(*found.stray),
      "! (in ", schema.name(), ")");
  if (is_checking.load(std::memory_order_relaxed)) [[unlikely]] {
    run_checked(op, traits, found.device, stack, [&] {
      run_on_views(op, traits, host_key, found, stack);
    });
  } else {
    run_on_views(op, traits, host_key, found, stack);
  }
}

}  // namespace uncuda::sim
