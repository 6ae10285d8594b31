#include "sim/strict_rules.h"

#include <ATen/Context.h>
#include <torch/version.h>

#include <cstdlib>
#include <unordered_map>

#include "sim/arguments.h"
#include "sim/host_views.h"

namespace uncuda::sim {

using Refusal = std::function<void()>;

struct StrictRule {
  std::uint64_t missing_types = 0;
  const char* alert = nullptr;
  Refusal (*own)(const OperatorCall&) = nullptr;
};

namespace {

constexpr std::uint64_t type_bits(std::initializer_list<at::ScalarType> types) {
  std::uint64_t bits = 0;
  for (const at::ScalarType type : types) {
    bits |= std::uint64_t{1} << static_cast<int>(type);
  }
  return bits;
}

// What OpInfo lists for the CPU, or what is computed here in float32, and
// OpInfo does not list for CUDA.
constexpr std::pair<std::uint64_t, const char*> kMissingTypes[] = {
    // NOLINT(*-c-arrays)
    {type_bits({at::kByte, at::kChar, at::kShort, at::kInt, at::kLong}),
     "_addmm_activation _convolution addbmm addmm addmv avg_pool2d "
     "avg_pool3d baddbmm bmm convolution dot max_pool2d_with_indices "
     "max_pool3d_with_indices mm native_dropout_backward vdot"},
    {type_bits({at::kByte}),
     "upsample_bicubic2d upsample_bilinear2d _upsample_bicubic2d_aa "
     "_upsample_bilinear2d_aa"},
    {type_bits({at::kHalf, at::kBFloat16, at::kComplexHalf}),
     "_cdist_forward _ctc_loss _linalg_solve_ex _linalg_svd _pdist_forward "
     "cholesky histc igamma igammac linalg_cholesky_ex "
     "linalg_householder_product linalg_ldl_factor_ex linalg_lu "
     "linalg_lu_factor_ex linalg_qr linalg_solve_triangular polar "
     "special_airy_ai special_bessel_j0 special_bessel_j1 special_bessel_y0 "
     "special_bessel_y1 special_chebyshev_polynomial_t "
     "special_chebyshev_polynomial_u special_chebyshev_polynomial_v "
     "special_chebyshev_polynomial_w special_erfcx "
     "special_hermite_polynomial_h special_hermite_polynomial_he "
     "special_laguerre_polynomial_l special_legendre_polynomial_p "
     "special_log_ndtr special_modified_bessel_i0 special_modified_bessel_i1 "
     "special_modified_bessel_k0 special_modified_bessel_k1 special_ndtri "
     "special_scaled_modified_bessel_k0 special_scaled_modified_bessel_k1 "
     "special_shifted_chebyshev_polynomial_t "
     "special_shifted_chebyshev_polynomial_u "
     "special_shifted_chebyshev_polynomial_v "
     "special_shifted_chebyshev_polynomial_w special_spherical_bessel_j0 "
     "special_zeta"},
    {type_bits({at::kHalf, at::kBFloat16}), "angle"},
    {type_bits({at::kBool, at::kComplexFloat, at::kComplexDouble}),
     "histc searchsorted"},
    {type_bits({at::kComplexHalf}),
     "addbmm addcdiv addcmul addmm addmv addr baddbmm bmm count_nonzero "
     "cumprod cumsum dot exp2 expm1 gather im2col linalg_cross "
     "linalg_matrix_exp linalg_vector_norm log10 log1p log2 logcumsumexp "
     "logical_and logical_not logical_or logical_xor masked_scatter "
     "masked_select mean mm nan_to_num put reciprocal reflection_pad1d "
     "replication_pad1d replication_pad2d scatter scatter_add scatter_reduce "
     "searchsorted silu sinc std std_mean take var var_mean vdot"},
};

// These have a kernel for the CPU alone in native_functions.yaml.
constexpr const char* kMissingKernels =
    "_add_relu _convert_weight_to_int4pack_for_cpu _dyn_quant_matmul_4bit "
    "_dyn_quant_pack_4bit_weight _histogramdd_bin_edges "
    "_histogramdd_from_bin_cts _histogramdd_from_bin_tensors _spdiags "
    "_upsample_lanczos2d_aa _weight_int4pack_mm_for_cpu histogram "
    "quantized_gru quantized_lstm to_mkldnn";

// The name that CUDA's kernel gives in deterministic mode.
constexpr std::pair<const char*, const char*> kAlerts[] = {
    // NOLINT(*-c-arrays)
    {"_adaptive_avg_pool2d_backward", "adaptive_avg_pool2d_backward_cuda"},
    {"_adaptive_avg_pool3d_backward", "adaptive_avg_pool3d_backward_cuda"},
    {"_ctc_loss_backward", "ctc_loss_backward_gpu"},
    {"_embedding_bag_backward", "embedding_bag_backward_cuda_max"},
    {"_embedding_bag_dense_backward", "embedding_bag_backward_cuda_max"},
    {"adaptive_max_pool2d_backward", "adaptive_max_pool2d_backward_cuda"},
    {"avg_pool3d_backward", "avg_pool3d_backward_cuda"},
    {"bincount", "_bincount_cuda"},
    {"fractional_max_pool2d_backward", "fractional_max_pool2d_backward_cuda"},
    {"fractional_max_pool3d_backward", "fractional_max_pool3d_backward_cuda"},
    {"grid_sampler_2d_backward", "grid_sampler_2d_backward_cuda"},
    {"grid_sampler_3d_backward", "grid_sampler_3d_backward_cuda"},
    {"histc", "_histc_cuda with floating point input"},
    {"median", "median CUDA with indices output"},
    {"nll_loss2d_forward", "nll_loss2d_forward_out_cuda_template"},
    {"put", "put_"},
    {"reflection_pad1d_backward", "reflection_pad1d_backward_out_cuda"},
    {"reflection_pad3d_backward", "reflection_pad3d_backward_out_cuda"},
    {"scatter_reduce", "scatter_reduce_cuda_prod_"},
    {"upsample_bicubic2d_backward", "upsample_bicubic2d_backward_out_cuda"},
    {"upsample_linear1d_backward", "upsample_linear1d_backward_out_cuda"},
    // torch.nn.functional avoids these, if the mode is on in the forward pass.
    {"max_pool3d_with_indices_backward",
     "max_pool3d_with_indices_backward_cuda"},
    {"replication_pad1d_backward", "replication_pad1d_backward_cuda"},
    {"replication_pad2d_backward", "replication_pad2d_backward_cuda"},
    {"replication_pad3d_backward", "replication_pad3d_backward_cuda"},
    {"upsample_bilinear2d_backward", "upsample_bilinear2d_backward_out_cuda"},
    {"upsample_trilinear3d_backward", "upsample_trilinear3d_backward_out_cuda"},
#if TORCH_VERSION_MAJOR == 2 && TORCH_VERSION_MINOR < 10
    {"kthvalue", "kthvalue CUDA"},
#endif
};

const IValue& argument_named(const OperatorCall& call, const char* name) {
  static const IValue none;
  const auto at = call.op.schema().argumentIndexWithName(name);
  return at ? call.arguments[*at] : none;
}

bool is_given(const IValue& value) {
  return value.isTensor() && value.toTensor().defined();
}

// Some kernels add in any order only for some of their arguments.
bool adds_in_any_order(const OperatorCall& call) {
  constexpr int kMaxMode = 2;
  const auto named = [&](const char* name) -> const IValue& {
    return argument_named(call, name);
  };
  return call.name.starts_with("_embedding_bag")
             ? named("mode").toInt() == kMaxMode
         : call.name == "bincount" ? is_given(named("weights"))
         : call.name == "histc"  ? named("self").toTensor().is_floating_point()
         : call.name == "median" ? named("dim").isInt()
         : call.name == "nll_loss2d_forward" ? named("reduction").toInt() != 0
         : call.name == "scatter_reduce"
             ? named("reduce").toStringRef() == "prod"
             : true;
}

Refusal error_saying(std::string text) {
  return [text = std::move(text)] { TORCH_CHECK(false, text); };
}

Refusal not_implemented(std::string text) {
  return [text = std::move(text)] { TORCH_CHECK_NOT_IMPLEMENTED(false, text); };
}

Refusal for_missing_kernel(const OperatorCall& call) {
  return not_implemented(
      c10::str(
          "Could not run '", call.op.operator_name(),
          "' with arguments from the 'CUDA' backend. It has a kernel only for "
          "the CPU."));
}

// A tensor of a wider type would make the kernel compute in that.
Refusal for_type(const OperatorCall& call, std::uint64_t missing) {
  const at::Tensor* first = nullptr;
  bool is_refused = true;
  for (const IValue& value : call.arguments) {
    if (is_given(value)) {
      const at::Tensor& tensor = value.toTensor();
      first = first != nullptr ? first : &tensor;
      const bool is_wide = tensor.dim() != 0 && tensor.is_floating_point() &&
                           tensor.element_size() >= 4;
      is_refused = is_refused && tensor.layout() == at::kStrided && !is_wide;
    }
  }
  if (first == nullptr || !is_refused ||
      (type_bits({first->scalar_type()}) & missing) == 0) {
    return nullptr;
  }
  // An empty product launches no kernel.
  if (first->numel() == 0 && !first->is_floating_point()) {
    return nullptr;
  }
  const std::string kernel =
      is_one_of(call.name, {"mm", "addbmm"})   ? "addmm_cuda"
      : call.name == "bmm"                     ? "baddbmm_cuda"
      : call.name == "native_dropout_backward" ? "masked_scale"
                                               : c10::str(call.name, "_cuda");
  return not_implemented(
      c10::str(
          '"', kernel, "\" not implemented for '", first->scalar_type(), "'"));
}

Refusal for_norm(const OperatorCall& call) {
  const auto type = call.arguments[0].toTensor().scalar_type();
  for (const char* name : {"weight", "bias"}) {
    if (const IValue& value = argument_named(call, name);
        is_given(value) && value.toTensor().scalar_type() != type) {
      return error_saying(
          c10::str(
              "expected scalar type ", type, " but found ",
              value.toTensor().scalar_type()));
    }
  }
  return nullptr;
}

Refusal for_integer_product(const OperatorCall& call) {
  const at::Tensor& left = call.arguments[0].toTensor();
  const at::Tensor& right = call.arguments[1].toTensor();
  if (left.dim() != 2 || right.dim() != 2) {
    return nullptr;
  }
  if (left.size(0) <= 16) {
    return error_saying(
        c10::str(
            "self.size(0) needs to be greater than 16, but got ",
            left.size(0)));
  }
  for (const auto& [name, size] :
       {std::pair{"self", left.size(1)}, {"mat2", right.size(1)}}) {
    if (size == 0 || size % 8 != 0) {
      return error_saying(
          c10::str(
              name,
              ".size(1) needs to be greater than 0 and a multiple of 8, but "
              "got ",
              size));
    }
  }
  return nullptr;
}

Refusal for_transform(const OperatorCall& call) {
  const at::Tensor& signal = call.arguments[0].toTensor();
  const auto type = c10::toRealValueType(signal.scalar_type());
  for (const IValue& axis : type == at::kHalf ? call.arguments[1].toListRef()
                                              : c10::ArrayRef<IValue>()) {
    if (const std::int64_t size = signal.size(axis.toInt());
        (size & (size - 1)) != 0) {
      return error_saying(
          c10::str(
              "cuFFT only supports dimensions whose sizes are powers of two "
              "when computing in half precision, but got a signal size of ",
              size));
    }
  }
  return nullptr;
}

Refusal for_addcmul(const OperatorCall& call) {
  for (const char* name : {"self", "tensor1"}) {
    if (argument_named(call, name).toTensor().is_cpu()) {
      return error_saying(
          c10::str(
              "CPU Scalar support for ", name,
              " argument is not supported when calling addcmul on CUDA "
              "tensors."));
    }
  }
  return nullptr;
}

Refusal for_scatter(const OperatorCall& call) {
  const IValue& reduce = argument_named(call, "reduce");
  const bool multiplies =
      reduce.isString() && reduce.toStringRef() == "multiply";
  return multiplies
             ? for_type(
                   call, type_bits({at::kComplexFloat, at::kComplexDouble}))
             : nullptr;
}

Refusal for_scaled_product(const OperatorCall& /*call*/) {
  return check_settings.capability >= 89
             ? nullptr
             : error_saying(
                   "torch._scaled_mm is only supported on CUDA devices with "
                   "compute capability >= 9.0 or 8.9, "
                   "or ROCm MI300+. `uncuda run --gpu h100` has such a card.");
}

// Only the releases of torch that have this method ask for a fixed workspace.
template <typename Context>
constexpr bool kMindsWorkspace =
    requires(Context& it) { it.alertCuBLASConfigNotDeterministic(); };

Refusal for_blas(const OperatorCall& call) {
  if (!kMindsWorkspace<at::Context> ||
      !at::globalContext().deterministicAlgorithms()) {
    return nullptr;
  }
  const char* config = std::getenv("CUBLAS_WORKSPACE_CONFIG");
  const at::Tensor& first = call.arguments[0].toTensor();
  // A product with a bias is cuBLASLt's.
  if ((config != nullptr && is_one_of(config, {":4096:8", ":16:8"})) ||
      (call.traits.adds_bias && first.dim() == 1) ||
      call.arguments[1].toTensor().layout() != at::kStrided ||
      first.layout() != at::kStrided) {
    return nullptr;
  }
  return [] {
    const char* text =
        "Deterministic behavior was enabled with either "
        "`torch.use_deterministic_algorithms(True)` or its C++ counterpart, "
        "but CuBLAS needs a fixed workspace for that. Set "
        "CUBLAS_WORKSPACE_CONFIG=:4096:8 or CUBLAS_WORKSPACE_CONFIG=:16:8 "
        "before the program starts.";
    TORCH_CHECK(at::globalContext().deterministicAlgorithmsWarnOnly(), text);
    TORCH_WARN(text);
  };
}

// A GPU gives some value, where the CPU's kernel would throw.
Refusal for_division(const OperatorCall& call) {
  const auto is_integer = [](const IValue& value) {
    return value.isTensor() &&
           c10::isIntegralType(value.toTensor().scalar_type(), false);
  };
  IValue& divisor = call.arguments[1];
  if (!is_integer(call.arguments[0]) || !is_integer(divisor) ||
      (call.name == "div" && argument_named(call, "rounding_mode").isNone())) {
    return nullptr;
  }
  const at::Tensor given = divisor.toTensor();
  HostViews views(call.device);
  if (views.view_for_reading(given).all().item().toBool()) {
    return nullptr;
  }
  return [&divisor, given] {
    TORCH_WARN(
        "An integer is divided by zero. A GPU raises no error for that, and "
        "its result may be any number.");
    divisor = given.masked_fill(given.logical_not(), 1);
  };
}

using Rules = std::unordered_map<std::string_view, StrictRule>;

Rules make_rules() {
  Rules rules;
  const auto for_each = [&rules](
                            std::string_view names,
                            const std::function<void(StrictRule&)>& change) {
    while (!names.empty()) {
      const std::string_view name = names.substr(0, names.find(' '));
      change(rules[name]);
      names.remove_prefix(std::min(name.size() + 1, names.size()));
    }
  };
  for (const auto& missing : kMissingTypes) {
    for_each(missing.second, [&](StrictRule& rule) {
      rule.missing_types |= missing.first;
    });
  }
  for (const auto& [name, alert] : kAlerts) {
    rules[name].alert = alert;
  }
  const auto give = [&](const char* names, decltype(StrictRule::own) own) {
    for_each(names, [own](StrictRule& rule) { rule.own = own; });
  };
  give(kMissingKernels, for_missing_kernel);
  give("native_layer_norm native_group_norm", for_norm);
  give("_fft_r2c _fft_c2c", for_transform);
  give("addbmm addmm addmv baddbmm bmm mm", for_blas);
  give("addcmul", for_addcmul);
  give("scatter", for_scatter);
  give("_int_mm", for_integer_product);
  give("_scaled_mm _scaled_mm_v2", for_scaled_product);
  give("div floor_divide fmod remainder", for_division);
  // Their unboxed kernels must not pass an error by.
  give("take binary_cross_entropy", nullptr);
  return rules;
}

}  // namespace

const StrictRule* strict_rule_for(std::string_view name) {
  static const auto* const rules = new Rules(make_rules());
  const auto found = rules->find(name);
  return found != rules->end() ? &found->second : nullptr;
}

Refusal refusal_of(const OperatorCall& call) {
  if (call.name.empty()) {
    const bool lacks_kernel =
        !call.op.hasKernelForDispatchKey(c10::DispatchKey::PrivateUse1) &&
        check_settings.lacks_cuda_kernel(
            c10::toString(call.op.operator_name()).c_str());
    return lacks_kernel ? for_missing_kernel(call) : nullptr;
  }
  const StrictRule* rule = call.traits.strict_rule;
  if (rule == nullptr) {
    return nullptr;
  }
  if (Refusal refusal = rule->missing_types != 0
                            ? for_type(call, rule->missing_types)
                            : nullptr) {
    return refusal;
  }
  if (rule->alert != nullptr && at::globalContext().deterministicAlgorithms() &&
      adds_in_any_order(call)) {
    return [rule] { at::globalContext().alertNotDeterministic(rule->alert); };
  }
  return rule->own != nullptr ? rule->own(call) : nullptr;
}

}  // namespace uncuda::sim
