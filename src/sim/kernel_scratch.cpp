// Each rule names the file of PyTorch's aten/src/ATen/native that it follows.
#include "sim/kernel_scratch.h"

#include <ATen/WrapDimUtilsMulti.h>
#include <ATen/ceil_div.h>

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

namespace uncuda::sim {
namespace {

using at::ceil_div;
using at::Tensor;
using std::int64_t;
using Arguments = std::span<const c10::IValue>;

// Kernels add up half-precision numbers in float32.
int64_t bytes_of_a_sum(at::ScalarType type) {
  return static_cast<int64_t>(std::max(c10::elementSize(type), sizeof(float)));
}

// cuda/SoftMax.cu and cuda/layer_norm_kernel.cu read whole rows.
template <std::size_t count>
void contiguous_copies(Arguments arguments, Scratch& scratch) {
  for (const c10::IValue& value : arguments.first(count)) {
    scratch.make_contiguous(value.toTensor());
  }
}

// cuda/SoftMax.cu first multiplies the gradient by the output.
void softmax_backward(Arguments arguments, Scratch& scratch) {
  scratch.take_like(arguments[0].toTensor());
}

// cuda/Embedding.cu sorts many indices, and cuda/EmbeddingBackwardKernel.cu
// then sums each run of equal ones in pieces of ten.
void embedding_backward(Arguments arguments, Scratch& scratch) {
  const Tensor& grad = arguments[0].toTensor();
  const Tensor& indices = arguments[1].toTensor();
  scratch.make_contiguous(indices);
  scratch.make_contiguous(grad);
  const bool scales_by_frequency = arguments[4].toBool();
  if (indices.numel() <= 3072 && !scales_by_frequency) {
    return;
  }
  const int64_t runs = std::min(indices.numel(), arguments[2].toInt());
  const int64_t pieces = indices.numel() / 10 + runs;
  const int64_t all = indices.numel();
  const int64_t one = 1;
  for (const int64_t length : {all, all, all, one, runs, runs, one, pieces}) {
    scratch.take(length * indices.element_size());
  }
  scratch.take(pieces * grad.size(-1) * bytes_of_a_sum(grad.scalar_type()));
}

// A reduction seen as a matrix, whose every column gives one output.
struct Columns {
  int64_t length = 1;
  int64_t count = 1;
  // How many neighbouring columns one thread loads at once.
  int64_t per_thread = 4;
};

// Empty if the reduction runs along the dimension that is closest in memory.
std::optional<Columns> columns_of(
    const Tensor& input, const c10::IValue& dims) {
  if (dims.isNone() || dims.toIntList().empty()) {
    return std::nullopt;
  }
  const auto reduced = at::dim_list_to_bitset(dims.toIntVector(), input.dim());
  Columns columns;
  int64_t along = INT64_MAX;
  int64_t across = INT64_MAX;
  for (int64_t dim = 0; dim < input.dim(); ++dim) {
    const int64_t stride = input.stride(dim);
    if (input.size(dim) > 1 && reduced[dim]) {
      columns.length *= input.size(dim);
      columns.per_thread = std::gcd(columns.per_thread, stride);
      along = std::min(along, stride);
    } else if (input.size(dim) > 1) {
      columns.count *= input.size(dim);
      across = std::min(across, stride);
    }
  }
  const int64_t offsets = std::gcd(columns.count, input.storage_offset());
  columns.per_thread = across == 1 ? std::gcd(columns.per_thread, offsets) : 1;
  return along < across ? std::nullopt : std::optional(columns);
}

// cuda/Reduce.cuh shares a long column among as many blocks as fill the card,
// and stages their sums. That is how a bias gets its gradient.
void stage_sums(
    const Columns& columns, const Tensor& input, at::ScalarType type,
    Scratch& scratch) {
  auto [length, count, per_thread] = columns;
  // An input is taken in halves until 32 bits can index it.
  while (length > 1 && length * count * input.element_size() > INT32_MAX) {
    length = ceil_div<int64_t>(length, 2);
  }
  const auto fitting = [](int64_t wanted, int64_t room) {
    return static_cast<int64_t>(
        std::bit_floor(static_cast<std::uint64_t>(std::min(wanted, room))));
  };
  const int64_t threads = 512 / per_thread;
  const int64_t lanes = count / per_thread;
  const int64_t height = fitting(length, threads / fitting(lanes, 32));
  const int64_t width = fitting(lanes, threads / height);
  const int64_t terms = ceil_div(length, height);
  const int64_t blocks = ceil_div(lanes, width);
  const int64_t resident = card_threads() / (width * height);
  if (terms < 256 || blocks > resident) {
    return;
  }
  const int64_t shares = std::clamp(
      ceil_div(resident, blocks), ceil_div<int64_t>(terms, 256),
      ceil_div<int64_t>(terms, 16));
  if (shares > 1) {
    scratch.take(bytes_of_a_sum(type) * count * shares * width * per_thread);
    scratch.take(blocks * static_cast<int64_t>(sizeof(int)));
  }
}

// ReduceOpsUtils.h first casts the input to the result's type, unless that
// only widens half precision. So counting a mask takes eight times its size.
void reduction(Arguments arguments, Scratch& scratch) {
  const Tensor& input = arguments[0].toTensor();
  const at::ScalarType given = input.scalar_type();
  const at::ScalarType type =
      arguments[3].toOptional<at::ScalarType>().value_or(
          c10::isIntegralType(given, true) ? at::kLong : given);
  if (type != given &&
      !(c10::isReducedFloatingType(given) && type == at::kFloat)) {
    scratch.take(input.numel() * static_cast<int64_t>(c10::elementSize(type)));
  }
  if (const auto columns = columns_of(input, arguments[1])) {
    stage_sums(*columns, input, type, scratch);
  }
}

void attention_backward(Arguments arguments, Scratch& scratch) {
  take_for_attention_backward(
      arguments[0].toTensor(), arguments[1].toTensor(), arguments[2].toTensor(),
      scratch);
}

constexpr auto kRules = std::to_array<OperatorScratch>({
    {"_softmax", contiguous_copies<1>},
    {"_softmax_backward_data", softmax_backward},
    {"_log_softmax", contiguous_copies<1>},
    {"_log_softmax_backward_data", contiguous_copies<2>},
    {"native_layer_norm", contiguous_copies<1>},
    {"native_layer_norm_backward", contiguous_copies<2>},
    {"_fused_rms_norm_backward", contiguous_copies<2>},
    {"embedding_dense_backward", embedding_backward},
    {"sum.dim_IntList", reduction},
    {"mean.dim", reduction},
    {"_scaled_dot_product_flash_attention_for_cpu_backward",
     attention_backward},
});

}  // namespace

std::span<const OperatorScratch> scratch_rules() {
  return kRules;
}

// transformers/cuda/flash_attn/flash_api.cpp sums the query's gradient in
// float32 tiles, and gives each head gradients of its own for shared keys.
void take_for_attention_backward(
    const Tensor& grad, const Tensor& query, const Tensor& key,
    Scratch& scratch) {
  const int64_t heads = query.size(0) * query.size(1);
  const int64_t features = query.size(3);
  const int64_t row_sums = heads * at::round_up<int64_t>(query.size(2), 128) *
                           static_cast<int64_t>(sizeof(float));
  scratch.make_contiguous(grad.transpose(1, 2));
  scratch.take(row_sums);
  scratch.take(
      row_sums * at::round_up<int64_t>(features, features <= 128 ? 32 : 64));
  if (key.size(1) != query.size(1)) {
    const int64_t bytes = heads * key.size(2) * features * key.element_size();
    scratch.take(bytes);
    scratch.take(bytes);
  }
}

}  // namespace uncuda::sim
