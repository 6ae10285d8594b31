#include "bindings/caller.h"

#include <frameobject.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <optional>
#include <utility>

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

// Set while a compiler evaluates a query on behalf of the code that it traces.
thread_local std::optional<bool> forced_view;

View view_of(PyFrameObject* frame) {
#if PY_VERSION_HEX >= 0x030B0000
  const nb::object globals = nb::steal(PyFrame_GetGlobals(frame));
#else
  const nb::handle globals = frame->f_globals;
#endif
  static PyObject* const key = PyUnicode_InternFromString("__name__");
  std::string_view module;
  PyObject* name = PyDict_GetItem(globals.ptr(), key);
  if (name == nullptr || !nb::try_cast(nb::handle(name), module)) {
    return audience().default_view();
  }
  return audience().view_of(module);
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

bool caller_sees_cuda(int skipped_frames) {
  if (!cuda_is_reported()) {
    return false;
  }
  if (forced_view) {
    return *forced_view;
  }
  auto frame = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
  for (int depth = 0; frame.is_valid(); ++depth) {
    auto* current = reinterpret_cast<PyFrameObject*>(frame.ptr());
    if (depth >= skipped_frames) {
      if (const View view = view_of(current); view != View::kCallers) {
        return view == View::kCuda;
      }
    }
    frame = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetBack(current)));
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
  module.def("caller_sees_cuda", caller_sees_cuda);
  module.def(
      "force_view",
      [](std::optional<bool> view) { return std::exchange(forced_view, view); },
      nb::arg().none());
}

}  // namespace uncuda::bindings
