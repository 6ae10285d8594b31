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

PyFrameObject* as_frame(nb::handle frame) {
  return reinterpret_cast<PyFrameObject*>(frame.ptr());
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

nb::object current_frame() {
  return nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
}

nb::object frame_before(nb::handle frame) {
  return nb::steal(
      reinterpret_cast<PyObject*>(PyFrame_GetBack(as_frame(frame))));
}

std::string_view module_of(nb::handle frame) {
#if PY_VERSION_HEX >= 0x030B0000
  const nb::object globals = nb::steal(PyFrame_GetGlobals(as_frame(frame)));
#else
  const nb::handle globals = as_frame(frame)->f_globals;
#endif
  static PyObject* const key = PyUnicode_InternFromString("__name__");
  std::string_view module;
  PyObject* name = PyDict_GetItem(globals.ptr(), key);
  return name != nullptr && nb::try_cast(nb::handle(name), module) ? module
                                                                   : "";
}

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
  int depth = 0;
  for (nb::object frame = current_frame(); frame.is_valid();
       frame = frame_before(frame)) {
    if (depth++ < skipped_frames) {
      continue;
    }
    if (const View view = audience().view_of(module_of(frame));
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
  module.def("caller_sees_cuda", caller_sees_cuda);
  module.def(
      "force_view",
      [](std::optional<bool> view) { return std::exchange(forced_view, view); },
      nb::arg().none());
}

}  // namespace uncuda::bindings
