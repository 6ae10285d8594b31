#include <nanobind/stl/string.h>

#include "bindings/probe/parts.h"

namespace nb = nanobind;

namespace uncuda::bindings {

probe::Runner interruptible_runner(double time_limit_s) {
  return {std::chrono::duration<double>(time_limit_s), [] {
            const nb::gil_scoped_acquire held;
            if (PyErr_CheckSignals() != 0) {
              throw nb::python_error();
            }
          }};
}

nb::object to_python(const probe::Json& json) {
  return nb::module_::import_("json").attr("loads")(probe::to_text(json));
}

probe::Json from_python(nb::handle value) {
  const nb::object text = nb::module_::import_("json").attr("dumps")(
      value, nb::arg("allow_nan") = false, nb::arg("ensure_ascii") = false);
  const nb::bytes encoded(text.attr("encode")("utf-8", "replace"));
  return probe::Json::parse(encoded.c_str(), encoded.c_str() + encoded.size());
}

}  // namespace uncuda::bindings

// NOLINTNEXTLINE(performance-unnecessary-value-param)
NB_MODULE(_probe, module) {
  uncuda::bindings::bind_doctor(module);
  uncuda::bindings::bind_cublas(module);
  uncuda::bindings::bind_mpi(module);
  uncuda::bindings::bind_errors(module);
}
