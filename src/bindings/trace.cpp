#include "bindings/trace.h"

#include <nanobind/stl/string.h>

#include "bindings/cpython.h"
#include "redirect/translation.h"

namespace nb = nanobind;

namespace uncuda::bindings {
namespace {

nb::handle tracer;

void trace_device(redirect::Device asked) {
  // TorchScript translates without the GIL, and waiting for it could deadlock.
  if (!holds_gil()) {
    return;
  }
  const bool indexed = asked.index != redirect::kNoIndex;
  trace(indexed ? "cuda:" + std::to_string(asked.index) : "cuda");
}

}  // namespace

void trace(const std::string& what) {
  if (tracer.is_valid()) {
    nb::borrow(tracer)(what);
  }
}

void bind_trace(nb::module_& module) {
  module.def(
      "set_tracer",
      [](nb::handle callback) {
        const bool wanted = !callback.is_none();
        const nb::object previous = nb::steal(tracer);
        tracer = wanted ? callback.inc_ref() : nb::handle();
        redirect::set_observer(wanted ? trace_device : nullptr);
      },
      nb::arg().none());
}

}  // namespace uncuda::bindings
