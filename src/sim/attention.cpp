// Attention that, like a GPU's fused kernels, keeps no score matrix for the
// backward pass. Memory figures would be far too high otherwise.
#include <ATen/Context.h>
#include <ATen/ExpandUtils.h>
#include <ATen/SDPBackend.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/_fused_sdp_choice_native.h>
#include <ATen/ops/_safe_softmax.h>
#include <ATen/ops/_scaled_dot_product_attention_math.h>
#include <ATen/ops/_scaled_dot_product_flash_attention_for_cpu.h>
#include <ATen/ops/_scaled_dot_product_fused_attention_overrideable.h>
#include <ATen/ops/where.h>

#include <atomic>
#include <cmath>
#include <limits>

#include "sim/generator.h"
#include "sim/host_views.h"
#include "sim/kernel_scratch.h"
#include "sim/kernels.h"
#include "sim/no_compute.h"
#include "sim/sanitizing.h"

namespace uncuda::sim {
namespace {

using at::Tensor;
using std::optional;

constexpr double kMasked = -std::numeric_limits<double>::infinity();

// Some heads of one batch entry.
struct Piece {
  std::int64_t entry;
  std::int64_t first_head;
  std::int64_t heads;

  // Of a tensor with four dimensions, whose first two may be broadcast.
  Tensor of(const Tensor& tensor) const {
    const Tensor all = tensor[entry % tensor.size(0)];
    return all.size(0) == 1 ? all : all.narrow(0, first_head, heads);
  }
};

// As many heads at a time as have 4 million scores, and at least one. There
// are no pieces if the `results` are to be made up.
std::vector<Piece> pieces_of(
    const Tensor& query, const Tensor& key,
    std::initializer_list<Tensor> results) {
  if (skips_work_on({query, key})) {
    std::ranges::for_each(results, forget);
    return {};
  }
  const std::int64_t step =
      std::max<std::int64_t>(1, (4 << 20) / (query.size(2) * key.size(2)));
  std::vector<Piece> pieces;
  for (std::int64_t entry = 0; entry < query.size(0); ++entry) {
    for (std::int64_t head = 0; head < query.size(1); head += step) {
      pieces.push_back({entry, head, std::min(step, query.size(1) - head)});
    }
  }
  return pieces;
}

// The attention weights of one piece at a time, from host tensors.
class Weights {
 public:
  Weights(
      const Tensor& query, const Tensor& key, const Tensor& bias,
      double dropout, bool causal, optional<double> scale, RandomKey random)
      : query_(query),
        key_(key),
        dropout_(dropout),
        causal_(causal),
        scale_(
            scale.value_or(1 / std::sqrt(static_cast<double>(query.size(3))))),
        generator_(host_generator(random)) {
    if (bias.defined()) {
      bias_ = bias.expand(
          {query.size(0), query.size(1), query.size(2), key.size(2)});
    }
  }

  static Tensor widen(const Tensor& tensor) {
    return tensor.to(c10::promoteTypes(tensor.scalar_type(), at::kFloat));
  }

  double scale() const {
    return scale_;
  }

  Tensor probabilities(const Piece& piece) const {
    Tensor scores =
        widen(piece.of(query_)).mul(scale_).matmul(widen(piece.of(key_)).mT());
    if (bias_.defined()) {
      scores.add_(piece.of(bias_));
    }
    if (causal_) {
      const auto options = scores.options().dtype(at::kBool);
      scores.masked_fill_(
          scores.new_ones(scores.sizes().slice(1), options).triu_(1), kMasked);
    }
    return at::_safe_softmax(scores, -1);
  }

  // The factor that dropout gives each weight. Call once per piece, in order.
  Tensor next_factors(const Tensor& like) const {
    if (dropout_ == 0 || dropout_ == 1) {
      return like.new_full({}, 1 - dropout_);
    }
    return like.new_empty(like.sizes())
        .bernoulli_(1 - dropout_, generator_)
        .div_(1 - dropout_);
  }

 private:
  Tensor query_;
  Tensor key_;
  Tensor bias_;
  double dropout_;
  bool causal_;
  double scale_;
  at::Generator generator_;
};

// Inductor moves a graph to the host with these operators in it, so they take
// host tensors too, and then leave their results there.
class Place {
 public:
  explicit Place(const Tensor& query) {
    if (!query.is_cpu()) {
      views_.emplace(query.device().index(), true);
    }
  }
  Tensor view(const Tensor& tensor) {
    note_work("attention", tensor, {});
    return views_ ? views_->view(tensor) : tensor;
  }
  Tensor adopt(Tensor result) {
    result = views_ ? views_->adopt(std::move(result)) : result;
    note_work("attention", {}, result);
    return result;
  }

 private:
  optional<HostViews> views_;
};

RandomKey next_key_for(const Tensor& query) {
  if (!query.is_cpu()) {
    return next_key({}, query.device().index());
  }
  const Tensor seed = query.new_empty({}, at::kLong).random_();
  return {static_cast<std::uint64_t>(seed.item().toLong()), 0};
}

// Laid out as `like` is, which is what torch's compiler takes for granted.
Tensor empty_in_order_of(const Tensor& like, at::IntArrayRef sizes) {
  return like.new_empty_strided(
      sizes, at::infer_dense_strides(sizes, like.strides()));
}

using ForwardResults = std::tuple<
    Tensor, Tensor, Tensor, Tensor, c10::SymInt, c10::SymInt, Tensor, Tensor,
    Tensor>;

ForwardResults recomputing_forward(
    const Tensor& query, const Tensor& key, const Tensor& value,
    const optional<Tensor>& bias, double dropout, bool causal,
    bool /*return_debug_mask*/, optional<double> scale) {
  const RandomKey random = dropout > 0 ? next_key_for(query) : RandomKey{};
  Place place(query);
  const Tensor queries = place.view(query);
  const Tensor values = place.view(value);
  const Weights weights(
      queries, place.view(key), place.view(bias.value_or(Tensor())), dropout,
      causal, scale, random);
  Tensor output = empty_in_order_of(
      queries, {query.size(0), query.size(1), query.size(2), value.size(3)});
  for (const Piece& piece : pieces_of(queries, place.view(key), {output})) {
    const Tensor kept = weights.probabilities(piece);
    piece.of(output).copy_(kept.mul_(weights.next_factors(kept))
                               .matmul(Weights::widen(piece.of(values))));
  }
  const auto number = [&](std::uint64_t bits) {
    return values.new_full({}, static_cast<std::int64_t>(bits), at::kLong);
  };
  // Unused by the backward kernel, but a GPU keeps it.
  Tensor logsumexp = values.new_zeros(query.sizes().slice(0, 3), at::kFloat);
  return {
      place.adopt(std::move(output)),
      place.adopt(std::move(logsumexp)),
      {},
      {},
      query.size(2),
      key.size(2),
      place.adopt(number(random.seed)),
      place.adopt(number(random.offset)),
      {}};
}

std::tuple<Tensor, Tensor, Tensor, Tensor> recomputing_backward(
    const Tensor& grad, const Tensor& query, const Tensor& key,
    const Tensor& value, const Tensor& bias, std::array<bool, 4> wanted,
    const Tensor& /*output*/, const Tensor& /*logsumexp*/,
    const Tensor& /*cum_seq_q*/, const Tensor& /*cum_seq_k*/,
    std::int64_t /*max_q*/, std::int64_t /*max_k*/, double dropout, bool causal,
    const Tensor& seed, const Tensor& offset, optional<double> scale) {
  Place place(query);
  const auto bits = [&](const Tensor& number) {
    return static_cast<std::uint64_t>(place.view(number).item().toLong());
  };
  const Tensor q = place.view(query);
  const Tensor k = place.view(key);
  const Tensor v = place.view(value);
  const Tensor upstream = place.view(grad);
  const Weights weights(
      q, k, place.view(bias), dropout, causal, scale,
      {bits(seed), bits(offset)});
  const Tensor grad_q = empty_in_order_of(q, q.sizes());
  const Tensor grad_k = empty_in_order_of(k, k.sizes());
  const Tensor grad_v = empty_in_order_of(v, v.sizes());
  Tensor grad_bias;
  if (bias.defined() && wanted[3]) {
    grad_bias = Weights::widen(q.new_zeros(bias.sizes()));
  }
  for (const Piece& piece : pieces_of(q, k, {grad_q, grad_k, grad_v})) {
    const Tensor kept = weights.probabilities(piece);
    const Tensor factors = weights.next_factors(kept);
    const Tensor from = Weights::widen(piece.of(upstream));
    piece.of(grad_v).copy_(kept.mul(factors).mT().matmul(from));
    const Tensor scores =
        from.matmul(Weights::widen(piece.of(v)).mT()).mul_(factors);
    scores.sub_(scores.mul(kept).sum(-1, true)).mul_(kept);
    piece.of(grad_q).copy_(
        scores.matmul(Weights::widen(piece.of(k))).mul_(weights.scale()));
    piece.of(grad_k).copy_(
        scores.mT().matmul(Weights::widen(piece.of(q))).mul_(weights.scale()));
    if (grad_bias.defined()) {
      auto sizes = bias.sizes().vec();
      sizes.insert(sizes.begin(), 4 - sizes.size(), 1);
      const Tensor target = piece.of(grad_bias.view(sizes));
      target.add_(scores.sum_to_size(target.sizes()));
    }
  }
  std::tuple results{
      place.adopt(grad_q), place.adopt(grad_k), place.adopt(grad_v),
      place.adopt(
          grad_bias.defined()
              ? empty_in_order_of(place.view(bias), bias.sizes())
                    .copy_(grad_bias)
              : grad_bias)};
  if (!query.is_cpu()) {
    Scratch scratch(query.device().index());
    take_for_attention_backward(upstream, q, k, scratch);
  }
  return results;
}

bool cpu_flash_accepts(
    const Tensor& query, const Tensor& key, const Tensor& value,
    const optional<Tensor>& mask, double dropout, bool causal,
    optional<double> scale, bool grouped) {
  // From torch 2.16 the choice takes three dimensions too, but the kernel does
  // not.
  return query.dim() == 4 && key.dim() == 4 && value.dim() == 4 &&
         at::native::_fused_sdp_choice_cpp(
             query, key, value, mask, dropout, causal, scale, grouped) ==
             static_cast<std::int64_t>(at::SDPBackend::flash_attention);
}

// A GPU's fused kernels take no float64, no broadcasting and nothing empty.
bool gpu_would_fuse(
    const Tensor& query, const Tensor& key, const Tensor& value) {
  const auto fits = [&](const Tensor& tensor) {
    return !tensor.is_nested() && tensor.dim() == 4 &&
           tensor.sym_numel() != 0 &&
           tensor.sym_sizes().slice(0, 2) == query.sym_sizes().slice(0, 2);
  };
  return at::globalContext().userEnabledFlashSDP() &&
         query.scalar_type() != at::kDouble && fits(query) && fits(key) &&
         fits(value);
}

std::atomic<bool> follows_card{false};

void follow_card(bool on) {
  follows_card = on;
}

// The cards' rules are in _torch/attention/choice.py, which other back ends
// share. It raises if the card has none of the kernels that are allowed.
bool card_chooses_math(c10::Stack arguments) {
  static const auto choice = c10::Dispatcher::singleton().findSchemaOrThrow(
      "aten::_fused_sdp_choice", "");
  choice.redispatchBoxed(
      c10::DispatchKeySet(c10::DispatchKey::PrivateUse1), &arguments);
  return arguments.back().toInt() ==
         static_cast<std::int64_t>(at::SDPBackend::math);
}

std::atomic<bool> tells_of_attention{false};

void watch_attention(bool on) {
  tells_of_attention = on;
}

// So that a report can say which cards would have served the call otherwise.
void tell_of_attention(c10::Stack arguments) {
  static const auto served = c10::Dispatcher::singleton().findSchemaOrThrow(
      "_uncuda::attention_served", "");
  served.redispatchBoxed(
      c10::DispatchKeySet(c10::DispatchKey::PrivateUse1), &arguments);
}

Tensor scaled_dot_product_attention(
    const Tensor& query, const Tensor& key, const Tensor& value,
    const optional<Tensor>& given_mask, double dropout, bool causal,
    optional<double> scale, bool grouped) {
  optional<Tensor> mask =
      given_mask && given_mask->defined() ? given_mask : std::nullopt;
  TORCH_CHECK(
      query.dtype() == key.dtype() && query.dtype() == value.dtype(),
      "Expected query, key, and value to have the same dtype, but got ",
      query.dtype(), ", ", key.dtype(), " and ", value.dtype());
  TORCH_CHECK(
      query.device() == key.device() && query.device() == value.device() &&
          (!mask || mask->device() == query.device()),
      "Expected query, key, value and attn_mask to be on the same device");
  TORCH_CHECK(
      !mask || mask->dtype() == at::kBool || mask->dtype() == at::kFloat ||
          mask->dtype() == query.dtype(),
      "Expected attn_mask dtype to be bool or float or to match query dtype, "
      "but got ",
      mask->dtype());
  TORCH_CHECK(
      query.is_nested() || key.sym_size(-2) == value.sym_size(-2),
      "Expected key and value to have the same sequence length");
  const bool may_fuse = !query.is_nested() &&
                        !(follows_card && card_chooses_math(
                                              {query, key, value, mask, dropout,
                                               causal, scale, grouped}));
  const bool flash =
      may_fuse && cpu_flash_accepts(
                      query, key, value, mask, dropout, causal, scale, grouped);
  const auto tell = [&](bool fused) {
    if (tells_of_attention) {
      tell_of_attention(
          {fused, query, key, value, given_mask, dropout, causal, grouped});
    }
  };
  if (mask && mask->scalar_type() == at::kBool) {
    mask = at::where(*mask, 0.0, query.new_full({}, kMasked));
  }
  if (flash) {
    tell(true);
    return std::get<0>(at::_scaled_dot_product_flash_attention_for_cpu(
        query, key, value, dropout, causal, mask, scale));
  }
  const auto for_each_head = [&](const Tensor& shared) {
    const bool repeats = may_fuse && query.dim() == 4 && shared.dim() == 4 &&
                         shared.sym_size(1) < query.sym_size(1) &&
                         (grouped || shared.sym_size(1) == 1);
    return repeats ? shared.repeat_interleave_symint(
                         query.sym_size(1) / shared.sym_size(1), 1)
                   : shared;
  };
  if (const Tensor keys = for_each_head(key), values = for_each_head(value);
      may_fuse && gpu_would_fuse(query, keys, values)) {
    tell(true);
    return std::get<0>(at::_scaled_dot_product_fused_attention_overrideable(
        query, keys, values, mask, dropout, causal, false, scale));
  }
  tell(false);
  return std::get<0>(at::_scaled_dot_product_attention_math(
      query, key, value, mask, dropout, causal, std::nullopt, scale, grouped));
}

}  // namespace

void register_attention_kernels() {
  static auto* const own =
      new torch::Library(torch::Library::FRAGMENT, "_uncuda", {}, "uncuda", 0);
  own->def("follow_card(bool on) -> ()", TORCH_FN(follow_card));
  own->def("watch_attention(bool on) -> ()", TORCH_FN(watch_attention));
  own->def(
      "attention_served(bool fused, Tensor query, Tensor key, Tensor value, "
      "Tensor? mask, float dropout, bool causal, bool grouped) -> ()");
  register_composite(
      "scaled_dot_product_attention", TORCH_FN(scaled_dot_product_attention));
  for (const auto key :
       {c10::DispatchKey::PrivateUse1, c10::DispatchKey::CPU}) {
    library_for(key).impl(
        "_scaled_dot_product_fused_attention_overrideable",
        TORCH_FN(recomputing_forward));
    library_for(key).impl(
        "_scaled_dot_product_fused_attention_overrideable_backward",
        TORCH_FN(recomputing_backward));
  }
}

}  // namespace uncuda::sim
