#include "bindings/caller.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <optional>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "bindings/frames.h"
#include "redirect/audience.h"

namespace nb = nanobind;

namespace uncuda::bindings {
namespace {

using redirect::Audience;
using redirect::View;

// Never destroyed: daemon threads may ask during exit.
Audience& audience() {
  static auto* const instance = new Audience(View::kTruth);
  return *instance;
}

// Remembers, for each function, whether it was written for the real device.
class AwareFunctions {
 public:
  // `judge(code, globals)` gives a Verdict. With None, no function is aware.
  void judge_by(nb::object judge) {
    judge_ = std::move(judge);
    forget();
  }

  // `line()` is the caller's, and is seldom needed.
  View view_of(
      nb::handle code, nb::handle globals, Question question, auto line) {
    if (question == Question::kAvailability || judge_.is_none()) {
      return View::kCuda;
    }
    const Verdict& verdict = verdict_on(code, globals);
    if (!verdict) {
      return View::kCallers;
    }
    const auto& [of_name, of_flag, cuda_lines] = *verdict;
    const bool is_aware =
        question == Question::kIsCuda
            ? of_flag
            : of_name && !std::ranges::binary_search(cuda_lines, line());
    return is_aware ? View::kTruth : View::kCuda;
  }

 private:
  // Empty for code that is a part of its caller.
  using Verdict = std::optional<std::tuple<bool, bool, std::vector<int>>>;
  // Holding the code keeps its address from being used again.
  using Verdicts =
      std::unordered_map<PyObject*, std::pair<nb::object, Verdict>>;
  static constexpr std::size_t kMostVerdicts = 4096;

  // Valid until Python next runs.
  const Verdict& verdict_on(nb::handle code, nb::handle globals) {
    if (const auto known = verdicts_.find(code.ptr());
        known != verdicts_.end()) {
      return known->second.second;
    }
    const nb::object judge = judge_;
    const auto verdict = nb::cast<Verdict>(judge(code, globals));
    if (verdicts_.size() >= kMostVerdicts) {
      forget();
    }
    return verdicts_.try_emplace(code.ptr(), nb::borrow(code), verdict)
        .first->second.second;
  }

  // Releasing code can run Python, which may ask again.
  void forget() {
    Verdicts().swap(verdicts_);
  }

  nb::object judge_ = nb::none();
  Verdicts verdicts_;
};

AwareFunctions& aware_functions() {
  static auto* const instance = new AwareFunctions;
  return *instance;
}

// Set while a compiler evaluates a query on behalf of the code that it traces.
thread_local std::optional<bool> forced_view;

View view_of(
    nb::handle code, nb::handle globals, Question question, auto line) {
  const auto rule = audience().rule_for(module_named_in(globals));
  return rule ? *rule
              : aware_functions().view_of(code, globals, question, line);
}

void show_cuda(
    const std::vector<std::string>& truth, const std::vector<std::string>& cuda,
    const std::vector<std::string>& helpers) {
  Audience next(View::kCuda);
  for (const auto& [modules, view] :
       {std::pair(&helpers, View::kCallers), std::pair(&truth, View::kTruth),
        std::pair(&cuda, View::kCuda)}) {
    for (const auto& module : *modules) {
      next.set(module, view);
    }
  }
  audience() = std::move(next);
}

}  // namespace

bool cuda_is_reported() {
  return audience().default_view() == View::kCuda;
}

bool caller_sees_cuda(int skipped_frames, Question question) {
  if (!cuda_is_reported()) {
    return false;
  }
  if (forced_view) {
    return *forced_view;
  }
  int depth = 0;
  for (nb::object frame = current_frame(); frame.is_valid();
       frame = frame_before(frame)) {
    if (depth++ < skipped_frames) {
      continue;
    }
    const auto line = [&] { return line_of(frame); };
    if (const View view =
            view_of(code_of(frame), globals_of(frame), question, line);
        view != View::kCallers) {
      return view == View::kCuda;
    }
  }
  return true;
}

void bind_caller(nb::module_& module) {
  module.def(
      "show_cuda", show_cuda, nb::arg("truth"), nb::arg("cuda"),
      nb::arg("helpers"));
  module.def("show_truth", [] { audience() = Audience(View::kTruth); });
  module.def("module_sees_cuda", [](std::string_view name) {
    return audience().view_of(name) != View::kTruth;
  });
  module.def(
      "judge_awareness_by",
      [](nb::object judge) { aware_functions().judge_by(std::move(judge)); },
      nb::arg().none());
  module.def("caller_sees_cuda", [](int skipped_frames) {
    return caller_sees_cuda(skipped_frames);
  });
  nb::enum_<Question>(module, "Question")
      .value("AVAILABILITY", Question::kAvailability)
      .value("DEVICE_NAME", Question::kDeviceName)
      .value("IS_CUDA", Question::kIsCuda);
  module.def(
      "function_sees_cuda", [](nb::handle code, const nb::dict& globals,
                               int line, Question question) {
        return cuda_is_reported() && view_of(code, globals, question, [&] {
                                       return line;
                                     }) != View::kTruth;
      });
  module.def(
      "force_view",
      [](std::optional<bool> view) { return std::exchange(forced_view, view); },
      nb::arg().none());
}

}  // namespace uncuda::bindings
