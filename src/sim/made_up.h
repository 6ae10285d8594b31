// The values that stand in for those that were not computed. They keep a
// program on its usual way. All tensors here are on the host.
#pragma once

#include <ATen/core/Tensor.h>

#include "sim/values.h"

namespace uncuda::sim {

inline bool is_inexact(at::ScalarType type) {
  return !c10::isIntegralType(type, true);
}

// Of a tensor without a storage, those of its parts.
Values values_of(const at::Tensor& tensor);
// Lowers the trust in what was really written, or raises it if that was all of
// the storage.
void mark_written(const at::Tensor& tensor, Trust trust, bool overwritten);
bool fills_its_storage(const at::Tensor& tensor);

// For tests, so that small programs are skipped as large ones are.
inline std::atomic<bool> computes_only_scalars{false};

// The most elements that an operator is computed on.
std::int64_t largest_computed(
    Trust trust, at::ScalarType type, std::int64_t dimensions = 1);
bool is_small(const at::Tensor& tensor, Trust trust);

// The tensor itself if its values are in memory, or else one like it that has
// the assumed ones.
at::Tensor with_values(const at::Tensor& tensor);
// Of a tensor that is not empty. It has the same type and dimensions.
at::Tensor first_element(const at::Tensor& tensor);

// For a tensor that a skipped operator would have overwritten.
void make_up(const at::Tensor& tensor, std::optional<double> value = {});
// For one that it would have updated. Counters, flags and labels keep their
// values, so that `GradScaler` finds no overflow.
void make_up_update(const at::Tensor& tensor);
// For a large one into which ones would have been scattered, as routers do.
// False, with nothing done, unless it is all zeros.
bool make_up_one_hot(const at::Tensor& zeros, const at::Tensor& indices);
// For one that a skipped kernel of the program's may have read or written.
void make_up_kernel_argument(const c10::Storage& host);

// Indices below `count`, which differ along `dim` and are spread evenly over
// all. The first are far from both ends, where vocabularies have their special
// tokens.
void make_up_choices(
    const at::Tensor& indices, std::int64_t count, std::int64_t dim);

// For what was computed from made-up values.
void keep_finite(const at::Tensor& tensor);

}  // namespace uncuda::sim
