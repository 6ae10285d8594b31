// The `_probe` module. It is apart from `_core`, which every program loads.
#pragma once

#include <nanobind/nanobind.h>

#include <string>

#include "probe/runner.h"

namespace uncuda::bindings {

// For use with the GIL released. Ctrl-C ends its probes.
probe::Runner interruptible_runner(double time_limit_s);

// Values cross as JSON text.
nanobind::object to_python(const probe::Json& json);
probe::Json from_python(nanobind::handle value);

template <typename Work>
nanobind::object without_gil(const Work& work) {
  probe::Json result;
  {
    const nanobind::gil_scoped_release released;
    result = work();
  }
  return to_python(result);
}

void bind_doctor(nanobind::module_& module);
void bind_cublas(nanobind::module_& module);
void bind_mpi(nanobind::module_& module);
void bind_errors(nanobind::module_& module);

}  // namespace uncuda::bindings
