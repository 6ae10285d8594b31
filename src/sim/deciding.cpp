#include "sim/deciding.h"

#include <ATen/ExpandUtils.h>
#include <ATen/Parallel.h>
#include <c10/util/ScopeExit.h>

#include "sim/arguments.h"
#include "sim/host_memory.h"
#include "sim/made_up.h"
#include "sim/result_shapes.h"
#include "sim/skipped_operators.h"

namespace uncuda::sim {
namespace {

using at::Tensor;
using c10::DispatchKey;

// Python listens through operators, so that an interruption there is raised.
void tell(const char* listener, const std::string& text) {
  c10::Stack stack{text};
  c10::Dispatcher::singleton()
      .findSchemaOrThrow(listener, "")
      .redispatchBoxed(c10::DispatchKeySet(DispatchKey::CPU), &stack);
}

bool is_mask(const Tensor& tensor) {
  return tensor.scalar_type() == at::kBool || tensor.scalar_type() == at::kByte;
}

std::int64_t selected_by(const Tensor& mask) {
  return values_of(mask).trust == Trust::kUnknown
             ? mask.numel()
             : with_values(mask).count_nonzero().item().toLong();
}

// Such as NumPy's.
bool is_in_foreign_memory(const Tensor& tensor) {
  return tensor.has_storage() && !tensor.storage().resizable() &&
         tensor.storage().data_ptr().get_context() != tensor.storage().data();
}

void note_foreign_write(const Tensor& tensor) {
  if (is_in_foreign_memory(tensor) &&
      values_of(tensor).trust != Trust::kKnown) {
    wrote_foreign_memory = true;
  }
}

// In place of an unknown mask. What it selects then has valid indices, so a
// program that samples from them gets the number that it asks for.
Tensor selecting_all(const Tensor& mask) {
  if (values_of(mask).trust != Trust::kUnknown ||
      mask.numel() > largest_computed(Trust::kChosen, at::kFloat)) {
    return mask;
  }
  const Tensor all = mask.new_ones(mask.sizes(), at::kBool);
  mark_written(all, Trust::kChosen, true);
  return all;
}

// One call of an operator.
class Call {
 public:
  Call(
      const c10::OperatorHandle& op, const Habits& habits, DispatchKey key,
      c10::Stack& stack)
      : op_(op),
        habits_(habits),
        key_(key),
        stack_(stack),
        base_(stack.size() - op.schema().arguments().size()),
        arguments_(stack.data() + base_, stack.data() + stack.size()) {
    for (std::size_t at = 0; at < arguments_.size(); ++at) {
      const c10::Argument& argument = op.schema().arguments()[at];
      // Batch norm's schema omits that training writes these.
      const bool is_output =
          is_written(argument) ||
          (habits.name == "native_batch_norm" &&
           argument.name().starts_with("running_") && arguments_[5].toBool());
      for_each_tensor(arguments_[at], [&](const Tensor& tensor) {
        is_dense_ = is_dense_ && key == DispatchKey::CPU &&
                    tensor.key_set().has(DispatchKey::CPU) &&
                    !tensor.is_nested();
        if (is_output) {
          written_.push_back(tensor);
        }
        if (!is_output || !habits.overwrites) {
          read_.push_back(tensor);
          const Values values = values_of(tensor);
          trust_ = std::max(trust_, values.trust);
          reads_data_ =
              reads_data_ || values.is_data || is_in_foreign_memory(tensor) ||
              (habits.name == "copy_" && !is_inexact(tensor.scalar_type()) &&
               is_inexact(written_[0].scalar_type()));
        }
      });
    }
  }

  void run() {
    const Trust sizing = trust_in_shape();
    const auto watch = c10::make_scope_exit(
        [&] { std::ranges::for_each(written_, note_foreign_write); });
    if (habits_.kind == Habits::kReads) {
      read();
    } else if (sizing == Trust::kUnknown && (select_all() || skip())) {
      assume("gave ", habits_.name, " its largest result");
      return;
    } else {
      produce(sizing);
    }
    if (sizing != Trust::kKnown) {
      assume(
          "sized the result of ", habits_.name,
          " by made-up choices, which are spread evenly");
    }
  }

 private:
  template <typename... Words>
  static void assume(const Words&... words) {
    tell("_uncuda_notes::assumed", c10::str(words...));
  }

  // The trust whose limits on size apply.
  Trust size_class() const {
    return reads_data_ ? std::max(trust_, Trust::kChosen) : trust_;
  }

  // Runs the operator with masks that select everything, if they are not large.
  bool select_all() const {
    const bool is_first = habits_.name == "nonzero";
    if (!is_first && habits_.kind != Habits::kGathers) {
      return false;
    }
    convert_tensors(
        stack_[base_ + (is_first ? 0 : 1)], [&](const Tensor& tensor) {
          return tensor.defined() && (is_first || is_mask(tensor))
                     ? selecting_all(tensor)
                     : tensor;
        });
    const Call again(op_, habits_, key_, stack_);
    const Trust sizing = again.trust_in_shape();
    if (sizing == Trust::kUnknown) {
      restore_arguments();
      return false;
    }
    again.produce(sizing);
    return true;
  }

  void produce(Trust sizing) const {
    if (habits_.kind == Habits::kSizedByValues && sizing != Trust::kUnknown) {
      compute();
    } else if (!(is_small_enough() && try_to_compute()) && !skip()) {
      compute_for_want_of_a_rule();
    }
  }

  Trust trust_in_shape() const {
    if (habits_.kind == Habits::kSizedByValues) {
      const bool is_given =
          habits_.name == "repeat_interleave" && arguments_.back().isInt();
      return is_given ? Trust::kKnown : values_of(read_[0]).trust;
    }
    Trust trust = Trust::kKnown;
    for (std::size_t at = 1;
         habits_.kind == Habits::kGathers && at < read_.size(); ++at) {
      if (is_mask(read_[at])) {
        trust = std::max(trust, values_of(read_[at]).trust);
      }
    }
    return trust;
  }

  bool is_small_enough() const {
    // Equal values would all lead to the same choice, and make a matrix
    // singular.
    if (trust_ == Trust::kUnknown &&
        (habits_.kind == Habits::kChooses ||
         habits_.name.find("linalg") != std::string_view::npos)) {
      return false;
    }
    const bool takes_from_data =
        habits_.kind == Habits::kGathers && trust_ != Trust::kUnknown;
    const auto fits = [&](const Tensor& tensor) {
      return is_small(tensor, size_class());
    };
    const auto can_be_written = [&](const Tensor& tensor) {
      // A dropout mask is as large as an activation, and slow to draw.
      const bool is_noise =
          habits_.is_random && tensor.scalar_type() != at::kLong &&
          tensor.numel() > largest_computed(trust_, at::kFloat);
      return fits(tensor) && !is_noise &&
             (values_of(tensor).in_memory ||
              (habits_.overwrites && fills_its_storage(tensor)));
    };
    return std::all_of(
               read_.begin() + (takes_from_data ? 1 : 0), read_.end(), fits) &&
           std::ranges::all_of(written_, can_be_written);
  }

  std::span<IValue> results() const {
    return std::span(stack_).subspan(base_);
  }

  void restore_arguments() const {
    stack_.resize(base_);
    stack_.insert(stack_.end(), arguments_.begin(), arguments_.end());
  }

  // Visits the results that are not also arguments.
  void for_each_new_result(c10::function_ref<void(const Tensor&)> visit) const {
    for (std::size_t at = 0; at < results().size(); ++at) {
      if (op_.schema().returns()[at].alias_info() == nullptr) {
        for_each_tensor(results()[at], visit);
      }
    }
  }

  void compute(std::size_t largest_allocation = SIZE_MAX) const {
    for (std::size_t at = 0; trust_ != Trust::kKnown && at < arguments_.size();
         ++at) {
      if (!is_written(op_.schema().arguments()[at])) {
        convert_tensors(stack_[base_ + at], [](const Tensor& tensor) {
          // Filling would cost more than reading the zeros that are there.
          return tensor.defined() && (is_small(tensor, Trust::kChosen) ||
                                      values_of(tensor).trust == Trust::kChosen)
                     ? with_values(tensor)
                     : tensor;
        });
      }
    }
    {
      const AllocationLimit limit(largest_allocation);
      op_.redispatchBoxed(c10::DispatchKeySet(key_), &stack_);
    }
    const auto mark = [&](const Tensor& tensor, bool overwritten) {
      if (trust_ == Trust::kUnknown && is_small(tensor, Trust::kKnown)) {
        keep_finite(tensor);
      }
      mark_written(tensor, trust_, overwritten);
      if (reads_data_ && tensor.has_storage() &&
          values_of(tensor).trust == Trust::kKnown) {
        set_values(tensor.storage(), {.is_data = true});
      }
    };
    for (const Tensor& tensor : written_) {
      mark(tensor, habits_.overwrites);
    }
    if (trust_ != Trust::kKnown || reads_data_) {
      for_each_new_result([&](const Tensor& tensor) { mark(tensor, false); });
    }
  }

  // Small arguments may give a large result, and made-up ones may be refused.
  bool try_to_compute() const {
    std::int64_t elements = largest_computed(Trust::kKnown, at::kLong);
    for (const auto* tensors : {&read_, &written_}) {
      for (const Tensor& tensor : *tensors) {
        // With room for a kernel's scratch memory.
        elements = std::min(
            elements, 8 * largest_computed(size_class(), tensor.scalar_type()));
      }
    }
    try {
      compute(elements * sizeof(std::int64_t));
      return true;
    } catch (const std::exception&) {
      if (!AllocationLimit::was_exceeded() &&
          (trust_ == Trust::kKnown || !is_dense_)) {
        throw;
      }
    }
    restore_arguments();
    // A tensor takes its new shape before it gets the memory.
    for (const Tensor& tensor : written_) {
      if (tensor.storage().nbytes() < tensor.nbytes() && habits_.overwrites &&
          !habits_.name.ends_with('_')) {
        tensor.unsafeGetTensorImpl()->set_sizes_contiguous({0});
      }
    }
    return false;
  }

  // This is also how a misuse gets the kernel's own error.
  void compute_for_want_of_a_rule() const {
    compute();
    const auto is_large = [](const Tensor& tensor) {
      return !is_small(tensor, Trust::kChosen);
    };
    if (std::ranges::any_of(read_, is_large)) {
      tell("_uncuda_notes::computed", op_.schema().name());
    }
  }

  void read() const {
    const bool is_large = !is_small(read_[0], size_class());
    if (is_large && is_dense_) {
      stack_.resize(base_);
      stack_.emplace_back(read_[0].sizes() == read_.back().sizes());
    } else {
      compute();
    }
    if (const IValue& answer = stack_.back();
        is_large || trust_ != Trust::kKnown) {
      if (answer.isBool()) {
        assume(
            "took an unknown condition as ",
            answer.toBool() ? "true" : "false");
      } else {
        assume(
            "read an unknown number as ",
            answer.isComplexDouble() ? 1 : answer.toScalar().toDouble());
      }
    }
  }

  bool skip() const {
    const auto differs = [&](const Tensor& tensor) {
      return tensor.dtype() != read_[0].dtype();
    };
    if (!is_dense_ ||
        (habits_.takes_one_type && std::ranges::any_of(read_, differs)) ||
        !allocate()) {
      return false;
    }
    c10::SmallVector<Tensor, 4> outputs;
    for (const Tensor& tensor : written_) {
      if (habits_.overwrites) {
        outputs.push_back(tensor);
      } else if (
          habits_.name != "scatter_" || !make_up_one_hot(tensor, read_[1])) {
        make_up_update(tensor);
      }
    }
    for_each_new_result(
        [&](const Tensor& tensor) { outputs.push_back(tensor); });
    for (const Tensor& output : outputs) {
      if (habits_.kind == Habits::kChooses && &output == &outputs.back()) {
        choose(output);
      } else if (habits_.name == "torchvision::nms") {
        make_up_choices(output, output.numel(), 0);
      } else if (output.numel() > 0) {
        make_up(output, likely_value(output));
      }
    }
    return true;
  }

  bool allocate() const {
    if (habits_.name == "masked_select" && written_.empty()) {
      const auto sizes = at::infer_size(read_[0].sizes(), read_[1].sizes());
      stack_.resize(base_);
      stack_.emplace_back(
          read_[0].new_empty({selected_by(read_[1].expand(sizes))}));
      return true;
    }
    if (habits_.name == "index") {
      stack_[base_ + 1] = without_masks(arguments_[1]);
    }
    const bool numbers_matter =
        habits_.kind != Habits::kPointwise && !habits_.name.ends_with('_');
    if (allocate_results(op_, numbers_matter, stack_)) {
      return true;
    }
    restore_arguments();
    // Such an operator only checks or updates, so it needs no rule.
    if (op_.schema().returns().empty()) {
      stack_.resize(base_);
      return true;
    }
    return false;
  }

  // Each mask becomes as many indices as it selects.
  static IValue without_masks(const IValue& indices) {
    c10::List<std::optional<Tensor>> plain;
    for (const IValue& item : indices.toListRef()) {
      const auto index = item.toOptional<Tensor>();
      if (!index || !index->defined() || !is_mask(*index)) {
        plain.push_back(index);
        continue;
      }
      const Tensor places = index->new_empty({selected_by(*index)}, at::kLong);
      for (std::int64_t dim = 0; dim < index->dim(); ++dim) {
        plain.push_back(places);
      }
    }
    return plain;
  }

  void choose(const Tensor& indices) const {
    const Tensor& scores = read_[0];
    const auto position = op_.schema().argumentIndexWithName("dim");
    const IValue dim = position ? arguments_[*position] : -1;
    const bool is_flat = dim.isNone() || scores.dim() == 0;
    make_up_choices(
        indices, is_flat ? scores.numel() : scores.size(dim.toInt()),
        is_flat || indices.dim() != scores.dim() ? -1 : dim.toInt());
  }

  // Arithmetic always gives 1, so that nothing grows from layer to layer. Masks
  // and counts follow from their sources: nothing is NaN, and all is finite.
  std::optional<double> likely_value(const Tensor& output) const {
    // A draw is a likely one, since programs draw again until it is in bounds.
    if (is_one_of(habits_.name, {"normal_", "uniform_"})) {
      const double first = arguments_[1].toDouble();
      const double second = arguments_[2].toDouble();
      return habits_.name == "normal_" ? first + second / 8
                                       : (first * 3 + second * 5) / 8;
    }
    if (is_inexact(output.scalar_type()) && habits_.kind != Habits::kCopies) {
      return std::nullopt;
    }
    try {
      if (habits_.kind == Habits::kPointwise ||
          habits_.kind == Habits::kCopies) {
        return on_first_elements().toDouble();
      }
      const bool counts = habits_.kind == Habits::kCounts;
      if (read_.empty() || !(counts || read_[0].dtype() == output.dtype())) {
        return std::nullopt;
      }
      const std::int64_t terms = counts ? read_[0].numel() / output.numel() : 1;
      const auto share = values_of(read_[0]).assumed;
      return (counts && share ? *share
                              : first_element(read_[0]).item().toDouble()) *
             static_cast<double>(terms);
    } catch (const std::exception&) {
      return std::nullopt;
    }
  }

  c10::Scalar on_first_elements() const {
    c10::Stack stack(arguments_.begin(), arguments_.end());
    for (IValue& value : stack) {
      convert_tensors(value, [](const Tensor& tensor) {
        return tensor.defined() && tensor.numel() > 0 ? first_element(tensor)
                                                      : tensor;
      });
    }
    op_.redispatchBoxed(c10::DispatchKeySet(key_), &stack);
    return stack.at(0).toTensor().item();
  }

  const c10::OperatorHandle& op_;
  Habits habits_;
  DispatchKey key_;
  c10::Stack& stack_;
  std::size_t base_;
  c10::SmallVector<IValue, 8> arguments_;
  c10::SmallVector<Tensor, 4> read_;
  c10::SmallVector<Tensor, 4> written_;
  Trust trust_ = Trust::kKnown;
  bool reads_data_ = false;
  bool is_dense_ = true;
};

}  // namespace

void compute_or_skip(
    const c10::OperatorHandle& op, DispatchKey host_key, c10::Stack& stack) {
  // A kernel that is being computed may call others from its threads.
  const bool is_inner = is_deciding || at::in_parallel_region();
  if (const Habits habits = Habits::of(op);
      !is_inner && habits.kind != Habits::kPassesOn) {
    const Deciding deciding;
    Call(op, habits, host_key, stack).run();
  } else {
    op.redispatchBoxed(c10::DispatchKeySet(host_key), &stack);
  }
}

}  // namespace uncuda::sim
