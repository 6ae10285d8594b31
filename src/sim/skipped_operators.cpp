#include "sim/skipped_operators.h"

#include <c10/util/flat_hash_map.h>

#include "sim/arguments.h"
#include "sim/host_kernel.h"

namespace uncuda::sim {
namespace {

Habits::Kind kind_of(const c10::OperatorHandle& op, std::string_view name) {
  if (const Traits traits = Traits::of(op.schema());
      traits.direct || traits.loops || name.starts_with("empty") ||
      is_one_of(
          name, {"resize_", "resize_as_", "set_", "_efficientzerotensor"})) {
    return Habits::kPassesOn;
  }
  if (op.hasTag(at::Tag::data_dependent_output)) {
    return Habits::kReads;
  }
  if (is_one_of(
          name, {"index", "masked_select", "index_select", "gather", "take"})) {
    return Habits::kGathers;
  }
  if (name.find("unique") != std::string_view::npos ||
      is_one_of(
          name,
          {"nonzero", "bincount", "repeat_interleave", "torchvision::nms"})) {
    return Habits::kSizedByValues;
  }
  if (is_one_of(name, {"argmax", "argmin", "topk", "sort", "multinomial"}) ||
      (is_one_of(name, {"max", "min"}) && op.schema().returns().size() == 2)) {
    return Habits::kChooses;
  }
  if (is_one_of(name, {"copy_", "fill_", "zero_", "any", "all"})) {
    return Habits::kCopies;
  }
  if (is_one_of(name, {"sum", "count_nonzero"})) {
    return Habits::kCounts;
  }
  return op.hasTag(at::Tag::pointwise) ? Habits::kPointwise : Habits::kOther;
}

}  // namespace

// torch's own operators are never unregistered, so their habits can be kept.
Habits Habits::of(const c10::OperatorHandle& op) {
  thread_local ska::flat_hash_map<const c10::FunctionSchema*, Habits> known;
  const c10::FunctionSchema& schema = op.schema();
  if (const auto found = known.find(&schema); found != known.end()) {
    return found->second;
  }
  Habits habits;
  habits.name = schema.name();
  const bool is_torchs = habits.name.starts_with("aten::");
  habits.name.remove_prefix(is_torchs ? 6 : 0);
  habits.kind = kind_of(op, habits.name);
  habits.is_random = op.hasTag(at::Tag::nondeterministic_seeded);
  habits.overwrites =
      std::ranges::any_of(schema.arguments(), &c10::Argument::is_out) ||
      (habits.name.ends_with('_') &&
       (habits.kind == kCopies || habits.is_random));
  habits.takes_one_type =
      (Traits::of(schema).uses_blas || habits.name == "convolution") &&
      schema.overload_name().find("dtype") == std::string::npos;
  if (is_torchs) {
    known.emplace(&schema, habits);
  }
  return habits;
}

}  // namespace uncuda::sim
