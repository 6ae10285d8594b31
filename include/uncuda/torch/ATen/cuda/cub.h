// Defines the sorts and sums that torch's header declares. They run on the
// host.
#pragma once
#pragma GCC system_header

#include_next <ATen/cuda/cub.h>
#include <uncuda/kernels/runtime_state.h>

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>
#include <vector>

namespace uncuda::torch_cub {

// As for a kernel that is given these.
template <typename... Pointees>
bool is_skipped(Pointees*... pointers) {
  const void* const arguments[] = {pointers...};
  const kernels::LaunchFilter skips = kernels::launch_filter();
  return skips != nullptr && skips(arguments, sizeof arguments);
}

// Bits whose order as an unsigned number is that of the keys.
template <typename Key>
std::uint64_t ordered_bits(const Key& key) {
  constexpr std::uint64_t kSign = std::uint64_t{1} << (8 * sizeof key - 1);
  std::uint64_t bits = 0;
  std::memcpy(&bits, &key, sizeof key);
  if constexpr (std::numeric_limits<Key>::is_integer) {
    return std::numeric_limits<Key>::is_signed ? bits ^ kSign : bits;
  }
  // The two zeros are equal.
  return bits > kSign ? ~bits & (kSign - 1) : bits | kSign;
}

// `values` may be null.
template <typename Key, typename Value>
void sort(
    const Key* keys, Key* sorted_keys, const Value* values,
    Value* sorted_values, std::int64_t count, bool descending,
    std::int64_t begin_bit, std::int64_t end_bit) {
  if (is_skipped(keys, sorted_keys, values, sorted_values)) {
    return;
  }
  const std::uint64_t below_end =
      end_bit < 64 ? (std::uint64_t{1} << end_bit) - 1 : ~std::uint64_t{0};
  std::vector<std::pair<std::uint64_t, std::int64_t>> order(count);
  for (std::int64_t at = 0; at < count; ++at) {
    const std::uint64_t digits =
        (ordered_bits(keys[at]) & below_end) >> begin_bit;
    order[at] = {descending ? ~digits : digits, at};
  }
  std::sort(order.begin(), order.end());
  const auto gather = [&](const auto* from, auto* to) {
    for (std::int64_t at = 0; to != nullptr && at < count; ++at) {
      to[at] = from[order[at].second];
    }
  };
  gather(keys, sorted_keys);
  gather(values, sorted_values);
}

template <typename Sum, typename Input, typename Output, typename Term>
void sum_up(
    const Input* input, Output* output, std::int64_t count, bool inclusive,
    Term term) {
  if (is_skipped(input, output)) {
    return;
  }
  Sum sum = 0;
  for (std::int64_t at = 0; at < count; ++at) {
    const Sum before = std::exchange(sum, sum + term(input[at]));
    output[at] = static_cast<Output>(inclusive ? sum : before);
  }
}

}  // namespace uncuda::torch_cub

namespace at::cuda::cub {

template <typename Key, int kValueBytes>
void detail::radix_sort_pairs_impl(
    const Key* keys, Key* sorted_keys, const OpaqueType<kValueBytes>* values,
    OpaqueType<kValueBytes>* sorted_values, int64_t count, bool descending,
    int64_t begin_bit, int64_t end_bit) {
  ::uncuda::torch_cub::sort(
      keys, sorted_keys, values, sorted_values, count, descending, begin_bit,
      end_bit);
}

template <typename Key>
void radix_sort_keys(
    const Key* keys, Key* sorted_keys, int64_t count, bool descending,
    int64_t begin_bit, int64_t end_bit) {
  ::uncuda::torch_cub::sort<Key, char>(
      keys, sorted_keys, nullptr, nullptr, count, descending, begin_bit,
      end_bit);
}

template <typename Input, typename Output>
void inclusive_sum_truncating(
    const Input* input, Output* output, int64_t count) {
  ::uncuda::torch_cub::sum_up<Input>(
      input, output, count, true, [](Input term) { return term; });
}

template <typename Input, typename Output>
void exclusive_sum_in_common_type(
    const Input* input, Output* output, int64_t count) {
  ::uncuda::torch_cub::sum_up<std::common_type_t<Input, Output>>(
      input, output, count, false, [](Input term) { return term; });
}

inline void mask_exclusive_sum(
    const uint8_t* mask, int64_t* output, int64_t count) {
  ::uncuda::torch_cub::sum_up<int64_t>(
      mask, output, count, false, [](uint8_t term) { return term != 0; });
}

}  // namespace at::cuda::cub
