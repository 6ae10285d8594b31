#include "sim/made_up.h"

#include <ATen/ops/arange.h>

#include <algorithm>

namespace uncuda::sim {
namespace {

// Losses, norms and flags.
constexpr std::int64_t kLargestMadeUp = 1 << 12;
// Fewer than the weights of any layer that matters.
constexpr std::int64_t kLargestFloats = 1 << 16;
// Routing may count its experts in floating point, and a mask may be in it.
constexpr std::int64_t kLargestChosenFloats = 1 << 20;
// Labels, masks, positions and pickled objects.
constexpr std::int64_t kLargestIntegers = 1 << 24;

double assumed_in(const Values& values, at::ScalarType type) {
  return values.assumed.value_or(is_inexact(type) ? 1 : 0);
}

// Zeros stay where the type cannot be filled, or cannot hold the value.
at::Tensor filled(const at::Tensor& tensor, double value) {
  try {
    tensor.fill_(value);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
  return tensor;
}

std::int64_t stored_elements(const at::Tensor& tensor) {
  return static_cast<std::int64_t>(
      tensor.storage().nbytes() / tensor.element_size());
}

// What holds a tensor's numbers.
at::Tensor dense_part(const at::Tensor& tensor) {
  return tensor.has_storage() ? tensor
         : tensor.is_sparse() ? tensor._values()
         : tensor.is_mkldnn() ? at::Tensor()
                              : tensor.values();
}

}  // namespace

Values values_of(const at::Tensor& tensor) {
  const at::Tensor part = dense_part(tensor);
  return part.defined() && part.numel() > 0 ? values_of(part.storage())
                                            : Values{};
}

bool fills_its_storage(const at::Tensor& tensor) {
  return tensor.has_storage() && tensor.numel() >= stored_elements(tensor);
}

void mark_written(const at::Tensor& tensor, Trust trust, bool overwritten) {
  const at::Tensor part = dense_part(tensor);
  if (!part.defined()) {
    return;
  }
  const Values before = values_of(part.storage());
  Values after = overwritten && fills_its_storage(part) ? Values{} : before;
  after.trust = std::max(after.trust, trust);
  if (after.trust != before.trust || after.in_memory != before.in_memory) {
    set_values(part.storage(), after);
  }
}

std::int64_t largest_computed(
    Trust trust, at::ScalarType type, std::int64_t dimensions) {
  if (computes_only_scalars && is_inexact(type)) {
    return 1;
  }
  if (trust == Trust::kUnknown) {
    return kLargestMadeUp;
  }
  // Matrices of narrow integers are quantized weights, or images.
  if (type == at::kLong || type == at::kInt || type == at::kBool ||
      (!is_inexact(type) && dimensions <= 1)) {
    return kLargestIntegers;
  }
  return trust == Trust::kChosen ? kLargestChosenFloats : kLargestFloats;
}

bool is_small(const at::Tensor& tensor, Trust trust) {
  return tensor.numel() <=
         largest_computed(trust, tensor.scalar_type(), tensor.dim());
}

at::Tensor with_values(const at::Tensor& tensor) {
  const Values values = values_of(tensor);
  if (values.in_memory || !tensor.has_storage() || tensor.is_nested()) {
    return tensor;
  }
  if (values.trust == Trust::kChosen) {
    const at::Tensor mask =
        at::arange(tensor.numel() + 1, tensor.options().dtype(at::kDouble))
            .mul_(values.assumed.value_or(0))
            .ceil_()
            .diff()
            .to(tensor.scalar_type());
    set_values(mask.storage(), {values.trust});
    return mask.view(tensor.sizes());
  }
  const at::Tensor stand_in =
      tensor.new_empty_strided(tensor.sizes(), tensor.strides());
  set_values(stand_in.storage(), {values.trust});
  return filled(stand_in, assumed_in(values, tensor.scalar_type()));
}

at::Tensor first_element(const at::Tensor& tensor) {
  if (tensor.unsafeGetTensorImpl()->is_wrapped_number()) {
    return tensor;
  }
  const std::vector<std::int64_t> ones(tensor.dim(), 1);
  return with_values(tensor.as_strided(ones, ones)).clone();
}

void make_up(const at::Tensor& tensor, std::optional<double> value) {
  if (tensor.numel() == 0) {
    return;
  }
  const Values before = values_of(tensor);
  const bool is_whole = fills_its_storage(tensor);
  Values after{Trust::kUnknown, false, value};
  if (tensor.numel() <= kLargestMadeUp && (is_whole || before.in_memory)) {
    filled(tensor, assumed_in(after, tensor.scalar_type()));
    after.in_memory = true;
  } else if (!is_whole && !before.in_memory) {
    return;
  }
  set_values(tensor.storage(), after);
}

void make_up_update(const at::Tensor& tensor) {
  const at::ScalarType type = tensor.scalar_type();
  const Trust kept = is_inexact(type) ? Trust::kUnknown : Trust::kKnown;
  const Values before = values_of(tensor);
  if (!before.in_memory) {
    set_values(tensor.storage(), {Trust::kUnknown, false});
  } else if (tensor.numel() > 0) {
    set_values(
        tensor.storage(),
        {Trust::kUnknown, stored_elements(tensor) <=
                              largest_computed(kept, type, tensor.dim())});
  }
}

bool make_up_one_hot(const at::Tensor& zeros, const at::Tensor& indices) {
  const Values before = values_of(zeros);
  if (before.in_memory || before.assumed != 0.0 ||
      values_of(indices).trust == Trust::kUnknown ||
      !fills_its_storage(zeros)) {
    return false;
  }
  const double share =
      static_cast<double>(indices.numel()) / static_cast<double>(zeros.numel());
  set_values(zeros.storage(), {Trust::kChosen, false, share});
  return true;
}

// Memory starts as zeros, so anything else is taken for an input.
void make_up_kernel_argument(const c10::Storage& host) {
  const Values before = values_of(host);
  if (before.trust == Trust::kUnknown || host.data() == nullptr) {
    return;
  }
  const std::span start(
      static_cast<const char*>(host.data()),
      std::min<std::size_t>(host.nbytes(), kLargestFloats));
  const bool is_input = std::ranges::any_of(start, std::identity());
  set_values(host, {is_input ? Trust::kChosen : Trust::kUnknown, is_input});
}

void make_up_choices(
    const at::Tensor& indices, std::int64_t count, std::int64_t dim) {
  if (indices.numel() > kLargestChosenFloats || count == 0) {
    make_up(indices);
    return;
  }
  const at::Tensor rows =
      indices.dim() > 0 ? indices.movedim(dim, -1) : indices;
  // Not a simple fraction: beam search counts through several vocabularies.
  const auto first =
      static_cast<std::int64_t>(0.382 * static_cast<double>(count));
  rows.copy_(
      at::arange(first, first + rows.numel(), rows.options())
          .remainder_(count)
          .view(rows.sizes()));
  mark_written(indices, Trust::kChosen, true);
}

void keep_finite(const at::Tensor& tensor) {
  const at::ScalarType type = tensor.scalar_type();
  if (c10::isFloatingType(type) && tensor.element_size() > 1 &&
      tensor.has_storage() && !tensor.is_nested()) {
    // A masked score must stay far below the others, and a perplexity finite.
    tensor.nan_to_num_(1, 1, -30);
  }
}

}  // namespace uncuda::sim
