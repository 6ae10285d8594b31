#include "bindings/probe/parts.h"

#include "probe/doctor.h"

namespace nb = nanobind;

namespace uncuda::bindings {

void bind_doctor(nb::module_& module) {
  module.def(
      "collect_fingerprint",
      [](nb::handle context, bool with_mpi, double time_limit_s) {
        const probe::Json known = from_python(context);
        probe::Json fingerprint;
        {
          const nb::gil_scoped_release released;
          fingerprint = probe::collect_fingerprint(
              known, with_mpi, interruptible_runner(time_limit_s));
        }
        return to_python(fingerprint);
      });
}

}  // namespace uncuda::bindings
