#include "sim/sanitizing.h"

#include <ATen/record_function.h>
#include <torch/library.h>

#include <mutex>
#include <set>

#include "sim/arguments.h"
#include "sim/host_kernel.h"
#include "sim/host_views.h"
#include "sim/kernels.h"
#include "sim/pinned_memory.h"

namespace uncuda::sim {
namespace {

using checks::Purpose;

const char* lasting_text(const std::string& text) {
  static auto* const mutex = new std::mutex;
  static auto* const texts = new std::set<std::string>;
  const std::lock_guard lock(*mutex);
  return texts->insert(text).first->c_str();
}

bool has_elements(const at::Tensor& tensor) {
  return tensor.defined() && tensor.has_storage() && !tensor.is_nested() &&
         !tensor.key_set().has(c10::DispatchKey::Python) &&
         tensor.storage().data() != nullptr && tensor.numel() != 0;
}

checks::Elements elements_of(const at::Tensor& tensor) {
  const auto* data = static_cast<const char*>(tensor.storage().data());
  return {
      data + (tensor.storage_offset() * tensor.itemsize()),
      tensor.itemsize(),
      tensor.sizes().size(),
      tensor.sizes().data(),
      tensor.strides().data(),
      tensor.is_floating_point()};
}

class UseList {
 public:
  void add(const at::Tensor& tensor, bool writes) {
    if (has_elements(tensor)) {
      uses_.push_back({elements_of(tensor), writes});
    }
  }
  void tell(const checks::Work& work) const {
    if (!uses_.empty()) {
      check_settings.events->used(work, uses_.data(), uses_.size());
    }
  }

 private:
  c10::SmallVector<checks::Use, 8> uses_;
};

// These look at no values.
bool only_takes_shapes(std::string_view name) {
  return is_one_of(
      name, {"set", "resize", "resize_as", "empty_like", "_resize_output",
             "record_stream"});
}

// These pass values on, or pick among them.
bool only_moves(std::string_view name) {
  return is_one_of(
      name, {"copy",
             "_foreach_copy",
             "cat",
             "_stack",
             "stack",
             "index",
             "index_select",
             "gather",
             "take",
             "masked_select",
             "where",
             "masked_fill",
             "masked_scatter",
             "_index_put_impl",
             "index_copy",
             "index_fill",
             "scatter",
             "put",
             "flip",
             "roll",
             "tril",
             "triu",
             "narrow_copy",
             "_embedding_bag",
             "_embedding_bag_forward_only",
             "_grouped_mm",
             "_scaled_grouped_mm",
             "pixel_shuffle",
             "pixel_unshuffle",
             "channel_shuffle",
             "repeat_interleave"});
}

bool only_overwrites(std::string_view name) {
  return is_one_of(
      name, {"copy", "_foreach_copy", "fill", "zero", "_foreach_zero", "normal",
             "uniform", "random", "bernoulli", "exponential", "cauchy",
             "log_normal", "geometric"});
}

Purpose purpose_of(const OperatorCall& call, std::size_t at) {
  const c10::FunctionSchema& schema = call.op.schema();
  const c10::Argument& argument = schema.arguments()[at];
  const std::string& name = argument.name();
  if (is_written(argument) &&
      (argument.kwarg_only() || only_overwrites(call.name))) {
    return Purpose::kOverwrites;
  }
  if (call.name == "copy") {
    return is_capturing || on_device(call.arguments[0].toTensor())
               ? Purpose::kMoves
               : Purpose::kShows;
  }
  // A product is added to nothing if `beta` is 0. A real capture reads nothing.
  const auto beta =
      at == 0 ? schema.argumentIndexWithName("beta") : std::nullopt;
  const auto includes =
      at == 0 ? schema.argumentIndexWithName("include_self") : std::nullopt;
  const bool is_ignored = is_capturing ||
                          (beta && call.arguments[*beta].toScalar().equal(0)) ||
                          (includes && !call.arguments[*includes].toBool());
  const bool is_scratch = name == "noise" || name == "reserve" ||
                          name == "rng_state" || name.starts_with("philox") ||
                          name.starts_with("save_") || name == "bag_size" ||
                          name == "offset2bag" || name == "maximum_indices" ||
                          name == "unused";
  const bool is_choice =
      name.starts_with("ind") || name == "mask" || name == "condition";
  return is_ignored || is_scratch || call.name.empty() ||
                 (only_moves(call.name) && !is_choice)
             ? Purpose::kMoves
             : Purpose::kComputes;
}

// Sees the host's operators, while the device may be using pinned memory.
class HostWatch {
 public:
  static void set(bool is_wanted) {
    static std::atomic<bool> is_on{true};
    static const at::CallbackHandle handle = at::addGlobalCallback(
        at::RecordFunctionCallback(before).needsInputs(true).scopes(
            {at::RecordScope::FUNCTION}));
    if (is_on.exchange(is_wanted) != is_wanted) {
      is_wanted ? at::reenableCallback(handle) : at::disableCallback(handle);
    }
  }

 private:
  static std::unique_ptr<at::ObserverContext> before(
      const at::RecordFunction& call) {
    bool is_pinned = false;
    bool is_devices = checks_paused > 0 || sanitizer() == nullptr;
    for (const IValue& value :
         is_devices ? c10::ArrayRef<const IValue>() : call.inputs()) {
      for_each_tensor(value, [&](const at::Tensor& tensor) {
        is_devices = is_devices || on_device(tensor);
        is_pinned =
            is_pinned || (tensor.has_storage() &&
                          tensor.storage().allocator() == pinned_allocator());
      });
    }
    if (const auto name =
            is_pinned && !is_devices ? call.operator_name() : std::nullopt) {
      if (const auto op = c10::Dispatcher::singleton().findSchema(*name)) {
        note(*op, call.inputs());
      }
    }
    return nullptr;
  }

  static void note(
      const c10::OperatorHandle& op, c10::ArrayRef<const IValue> values) {
    const c10::FunctionSchema& schema = op.schema();
    // `tolist` and `numpy` call no other operator.
    const bool hands_out = schema.name() == "aten::resolve_conj";
    if (values.size() != schema.arguments().size() ||
        !(hands_out ||
          (computes_on_host(op) && !Traits::of(schema).direct &&
           !is_one_of(schema.name(), {"aten::set_", "aten::resize_"})))) {
      return;
    }
    UseList uses;
    for (std::size_t at = 0; at < values.size(); ++at) {
      for_each_tensor(values[at], [&](const at::Tensor& tensor) {
        uses.add(tensor, is_written(schema.arguments()[at]));
      });
    }
    uses.tell(
        {checks::kHost,
         hands_out ? "numpy or tolist" : lasting_text(schema.name()),
         check_settings.hooks.lines()});
  }
};

class Sanitizing final : public Checker {
 public:
  void before(const OperatorCall& call) override {
    const std::string& name = call.op.schema().name();
    work_ = {
        checked(stream_on(call.device)),
        call.name.empty() ? lasting_text(name) : name.c_str(),
        check_settings.hooks.lines()};
    moves_unset_ = false;
    for (std::size_t at = 0;
         at < call.arguments.size() && !only_takes_shapes(call.name); ++at) {
      for_each_tensor(call.arguments[at], [&](const at::Tensor& tensor) {
        if (on_device(tensor) && has_elements(tensor)) {
          moves_unset_ |= check_settings.events->inspect(
              work_, elements_of(tensor), purpose_of(call, at));
        }
      });
    }
  }

  void after(const OperatorCall& call, std::span<IValue> results) override {
    if (only_takes_shapes(call.name)) {
      return;
    }
    if (call.name == "copy") {
      after_copy(call);
      return;
    }
    UseList uses;
    const auto add = [&](const IValue& value, bool writes) {
      for_each_tensor(value, [&](const at::Tensor& tensor) {
        if (on_device(tensor)) {
          uses.add(tensor, writes);
          pass_unset_on(tensor, writes);
        }
      });
    };
    const c10::FunctionSchema& schema = call.op.schema();
    for (std::size_t at = 0; at < call.arguments.size(); ++at) {
      add(call.arguments[at], is_written(schema.arguments()[at]));
    }
    for (std::size_t at = 0; at < results.size(); ++at) {
      if (schema.returns()[at].alias_info() == nullptr) {
        add(results[at], true);
      }
    }
    uses.tell(work_);
  }

  void host_waits(HostWait wait, c10::Stream stream) override {
    checks::Events& events = *check_settings.events;
    if (wait == HostWait::kForDevice) {
      events.waited_for_device(stream.device_index());
    } else if (wait == HostWait::kForStream) {
      events.waited_for_stream(checks::kHost, checked(stream));
    }
    if (has_copied_) {
      HostWatch::set(events.is_copying());
    }
  }

 private:
  static void pass_unset_on(const at::Tensor& tensor, bool is_result) {
    if (is_result && moves_unset_ && on_device(tensor) &&
        has_elements(tensor)) {
      check_settings.events->inherit_unset(elements_of(tensor).first);
    }
  }

  // Between two devices it runs in the source's stream, and each of the two
  // current streams waits for the other.
  void after_copy(const OperatorCall& call) {
    checks::Events& events = *check_settings.events;
    const at::Tensor& to = call.arguments[0].toTensor();
    const at::Tensor& from = call.arguments[1].toTensor();
    const checks::Stream target = work_.stream;
    const bool crosses =
        on_device(to) && on_device(from) && to.device() != from.device();
    if (crosses) {
      work_.stream = checked(stream_on(from.device().index()));
      events.waited_for_stream(work_.stream, target);
    }
    const bool is_in_background =
        !(on_device(to) && on_device(from)) && copies_in_background(call);
    UseList uses;
    for (const at::Tensor* side : {&from, &to}) {
      if (on_device(*side) || is_in_background) {
        uses.add(*side, side == &to);
      }
    }
    uses.tell(work_);
    pass_unset_on(to, true);
    if (moves_unset_ && on_device(to) && has_elements(to) &&
        to.dtype() != from.dtype()) {
      events.converted(elements_of(from), elements_of(to));
    }
    if (crosses) {
      events.waited_for_stream(target, work_.stream);
    }
    if (is_in_background) {
      has_copied_ = true;
      HostWatch::set(true);
    }
  }

  static inline thread_local checks::Work work_{};
  static inline thread_local bool moves_unset_ = false;
  std::atomic<bool> has_copied_{false};
};

}  // namespace

Checker& sanitizing_checker() {
  static auto* const checker = new Sanitizing;
  return *checker;
}

void note_work(const char* name, at::TensorList read, at::TensorList written) {
  if (sanitizer() == nullptr || checks_paused > 0) {
    return;
  }
  UseList uses;
  c10::DeviceIndex device = -1;
  for (const at::TensorList* list : {&read, &written}) {
    for (const at::Tensor& tensor : *list) {
      if (on_device(tensor)) {
        device = device < 0 ? tensor.device().index() : device;
        uses.add(tensor, list == &written);
      }
    }
  }
  if (device >= 0) {
    uses.tell({checked(stream_on(device)), name, check_settings.hooks.lines()});
  }
}

void note_loan(const void* data) {
  if (checks::Events* events = sanitizer()) {
    events->lent(data);
  }
}

void register_check_kernels() {
  static auto* const own =
      new torch::Library(torch::Library::FRAGMENT, "_uncuda", {}, "uncuda", 0);
  own->def(
      "note_work(str name, Tensor[] read, Tensor[] written) -> ()",
      [](const std::string& name, at::TensorList read, at::TensorList written) {
        note_work(lasting_text(name), read, written);
      });
}

}  // namespace uncuda::sim
