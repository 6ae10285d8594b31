#include "sim/result_shapes.h"

#include <ATen/EmptyTensor.h>
#include <ATen/PythonTorchFunctionTLS.h>
#include <ATen/TensorIterator.h>
#include <c10/util/ScopeExit.h>

#include <string>
#include <unordered_map>

#include "sim/arguments.h"

namespace uncuda::sim {
namespace {

constexpr std::size_t kMostRemembered = 20000;

bool is_number(const at::Tensor& tensor) {
  return tensor.unsafeGetTensorImpl()->is_wrapped_number();
}

// All that a rule may depend on, as bytes.
class Signature {
 public:
  Signature(
      const c10::OperatorHandle& op, bool numbers_matter,
      std::span<const IValue> arguments)
      : numbers_matter_(numbers_matter) {
    bytes.append(op.schema().name()).append(op.schema().overload_name());
    add_number(
        static_cast<std::int64_t>(c10::get_default_dtype_as_scalartype()));
    for (const IValue& value : arguments) {
      add(value);
    }
  }

  std::string bytes;
  bool is_complete = true;

 private:
  void add_number(std::int64_t number) {
    bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
  }

  void add_tensor(const at::Tensor& tensor) {
    bytes += is_number(tensor) ? 'n' : 't';
    bytes += static_cast<char>(tensor.scalar_type());
    add_number(tensor.dim());
    for (std::int64_t dim = 0; dim < tensor.dim(); ++dim) {
      add_number(tensor.sizes()[dim]);
      add_number(tensor.strides()[dim]);
    }
  }

  void add(const IValue& value) {
    if (value.isTensor() && value.toTensor().defined()) {
      add_tensor(value.toTensor());
    } else if (value.isList()) {
      bytes += '[';
      for (const IValue& item : value.toListRef()) {
        add(item);
      }
      bytes += ']';
    } else if (value.isInt() || value.isBool()) {
      bytes += value.isInt() ? 'i' : 'b';
      add_number(value.isInt() ? value.toInt() : value.toBool() ? 1 : 0);
    } else if (value.isDouble()) {
      bytes += 'd';
      add_number(
          numbers_matter_ ? std::bit_cast<std::int64_t>(value.toDouble()) : 0);
    } else if (value.isString()) {
      bytes.append("s").append(value.toStringRef()).push_back('\0');
    } else {
      bytes += '-';
      is_complete = is_complete && (value.isNone() || value.isTensor() ||
                                    value.isGenerator() || value.isDevice());
    }
  }

  bool numbers_matter_;
};

// The meta tensors that a rule was given, as it left them, and its results.
struct Answer {
  c10::Stack arguments;
  c10::Stack results;
  bool is_from_own_rule = false;
};

c10::OperatorHandle rule_for(const c10::OperatorHandle& op) {
  const std::string& name = op.schema().name();
  return c10::Dispatcher::singleton()
      .findSchema(
          {"_uncuda_shapes::" + name.substr(name.find("::") + 2),
           op.schema().overload_name()})
      .value_or(op);
}

// A structured operator lays out its results in C++ that all devices share,
// which Python's Meta kernels only imitate. It runs for a device without
// kernels.
c10::DispatchKey key_of(const c10::OperatorHandle& rule) {
  const bool is_structured = rule.hasKernelForDispatchKey(
      c10::DispatchKey::CompositeExplicitAutogradNonFunctional);
  return is_structured && !rule.schema().is_mutable()
             ? c10::DispatchKey::PrivateUse3
             : c10::DispatchKey::Meta;
}

void lay_out_as_kernels_do(
    const at::Tensor& result, const c10::FunctionSchema& schema,
    std::span<const IValue> arguments) {
  at::TensorIteratorConfig config;
  config.check_all_same_dtype(false)
      .check_all_same_device(false)
      .set_check_mem_overlap(false)
      .declare_static_dtype_and_device(at::kByte, at::kMeta)
      .add_owned_output(at::Tensor());
  for (std::size_t at = 0; at < arguments.size(); ++at) {
    if (!schema.arguments()[at].is_out()) {
      for_each_tensor(arguments[at], [&](const at::Tensor& input) {
        config.add_owned_const_input(input);
      });
    }
  }
  const at::Tensor like = config.build().output();
  if (like.sizes() == result.sizes()) {
    result.unsafeGetTensorImpl()->set_sizes_and_strides(
        like.sizes(), like.strides());
  }
}

Answer run_rule(
    const c10::OperatorHandle& op, std::span<const IValue> arguments) {
  Answer answer;
  for (const IValue& argument : arguments) {
    IValue& value = answer.arguments.emplace_back(
        argument.isGenerator() ? IValue()
        : argument.isDevice()  ? IValue(c10::Device(at::kMeta))
                               : argument);
    convert_tensors(value, [](const at::Tensor& tensor) -> at::Tensor {
      if (!tensor.defined() || is_number(tensor)) {
        return tensor;
      }
      return at::detail::empty_strided_meta(
          tensor.sizes(), tensor.strides(), tensor.scalar_type());
    });
  }
  using Modes = at::impl::PythonTorchFunctionTLS;
  const auto restore =
      c10::make_scope_exit([state = Modes::get_disabled_state()] {
        Modes::set_disabled_state(state);
      });
  Modes::set_disabled_state(at::impl::ALL_DISABLED);
  answer.results = answer.arguments;
  const c10::OperatorHandle rule = rule_for(op);
  answer.is_from_own_rule = rule != op;
  rule.redispatchBoxed(c10::DispatchKeySet(key_of(rule)), &answer.results);
  for (const IValue& result : answer.results) {
    for_each_tensor(result, [](const at::Tensor& tensor) {
      TORCH_CHECK(tensor.has_storage() && !tensor.is_nested(), "not dense");
    });
  }
  if (rule.hasTag(at::Tag::pointwise) &&
      key_of(rule) == c10::DispatchKey::Meta) {
    for (const IValue& result : answer.results) {
      for_each_tensor(result, [&](const at::Tensor& tensor) {
        lay_out_as_kernels_do(tensor, op.schema(), answer.arguments);
      });
    }
  }
  return answer;
}

// A rule that refuses does so twice. Any other exception came from one of
// Python's signal handlers, and must reach the program.
std::optional<Answer> ask_rule(
    const c10::OperatorHandle& op, std::span<const IValue> arguments) {
  try {
    return run_rule(op, arguments);
  } catch (const std::exception&) {
    try {
      run_rule(op, arguments);
    } catch (const std::exception&) {
      return std::nullopt;
    }
    throw;
  }
}

at::Tensor allocate_like(const at::Tensor& meta, bool with_its_storage) {
  if (!meta.defined()) {
    return meta;
  }
  // torch's rules may return a view, where a kernel copies.
  if (!meta.is_non_overlapping_and_dense()) {
    return at::detail::empty_cpu(meta.sizes(), meta.scalar_type());
  }
  const auto stored =
      static_cast<std::int64_t>(meta.storage().nbytes() / meta.element_size());
  at::Tensor result = at::detail::empty_cpu(
      {with_its_storage ? stored : meta.numel()}, meta.scalar_type());
  result.unsafeGetTensorImpl()->set_sizes_and_strides(
      meta.sizes(), meta.strides());
  return result;
}

void resize_like(const IValue& written, const IValue& meta) {
  if (written.isTensor() && written.toTensor().defined() &&
      written.toTensor().sizes() != meta.toTensor().sizes()) {
    const at::Tensor& like = meta.toTensor();
    written.toTensor().resize_(like.sizes());
    if (like.is_non_overlapping_and_dense()) {
      written.toTensor().as_strided_(like.sizes(), like.strides());
    }
  }
}

void replace_arguments(
    const c10::OperatorHandle& op, const Answer& answer, c10::Stack& stack) {
  const c10::FunctionSchema& schema = op.schema();
  const auto arguments = arguments_of(op, stack);
  c10::Stack results = answer.results;
  for (IValue& result : results) {
    convert_tensors(result, [&](const at::Tensor& meta) {
      return allocate_like(meta, answer.is_from_own_rule);
    });
  }
  for (std::size_t at = 0; at < arguments.size(); ++at) {
    const c10::Argument& argument = schema.arguments()[at];
    if (!is_written(argument)) {
      continue;
    }
    resize_like(arguments[at], answer.arguments[at]);
    for (std::size_t to = 0; to < results.size(); ++to) {
      const c10::AliasInfo* alias = schema.returns()[to].alias_info();
      if (alias != nullptr && *alias == *argument.alias_info()) {
        results[to] = arguments[at];
      }
    }
  }
  stack.resize(stack.size() - arguments.size());
  std::ranges::move(results, std::back_inserter(stack));
}

}  // namespace

bool allocate_results(
    const c10::OperatorHandle& op, bool numbers_matter, c10::Stack& stack) {
  // Never destroyed: a thread may end after Python, which owns some of these.
  thread_local auto& remembered =
      *new std::unordered_map<std::string, std::optional<Answer>>;
  const auto arguments = arguments_of(op, stack);
  Signature signature(op, numbers_matter, arguments);
  auto found = remembered.find(signature.bytes);
  if (found == remembered.end() || !signature.is_complete) {
    std::optional<Answer> answer = ask_rule(op, arguments);
    if (remembered.size() >= kMostRemembered) {
      remembered.clear();
    }
    found = remembered
                .insert_or_assign(std::move(signature.bytes), std::move(answer))
                .first;
  }
  if (found->second) {
    replace_arguments(op, *found->second, stack);
  }
  return found->second.has_value();
}

}  // namespace uncuda::sim
