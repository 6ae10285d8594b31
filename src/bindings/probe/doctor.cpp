#include "probe/doctor.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings/probe/parts.h"
#include "probe/cards/cards.h"
#include "probe/printing.h"

namespace nb = nanobind;

namespace uncuda::bindings {
namespace {

using probe::Json;
using Limits = std::tuple<std::int64_t, std::int64_t, std::int64_t, double>;

nb::object collect_fingerprint(
    nb::handle context, bool with_mpi, double time_limit_s) {
  return without_gil([&, known = from_python(context)] {
    return probe::collect_fingerprint(
        known, with_mpi, interruptible_runner(time_limit_s));
  });
}

nb::object run_doctor(
    nb::handle context, double time_limit_s, bool with_mpi, bool full,
    bool with_compute_check, const std::optional<Limits>& limits,
    std::optional<std::int64_t> estimate_mb) {
  probe::Examination asked{with_mpi, full, with_compute_check, {}, estimate_mb};
  if (limits) {
    const auto [most, step, floor, ratio] = *limits;
    asked.allocation = probe::AllocationLimits{most, step, floor, ratio};
  }
  return without_gil([&, known = from_python(context)] {
    return probe::run_doctor(known, asked, interruptible_runner(time_limit_s));
  });
}

template <auto function, typename... Handles>
nb::object over_json(Handles... values) {
  return to_python(function(from_python(values)...));
}

}  // namespace

void bind_doctor(nb::module_& module) {
  namespace cards = probe::cards;
  using nb::handle;
  const auto any = nb::arg().none();
  module.def("collect_fingerprint", collect_fingerprint);
  module.def("run_doctor", run_doctor, any, any, any, any, any, any, any);
  module.def("table", probe::table);
  module.def("risk_line", [](handle risk) {
    return probe::risk_line(from_python(risk));
  });
  module.def("render", [](handle result, bool verbose) {
    return probe::render(from_python(result), verbose);
  });
  module.def("create_card", over_json<cards::create, handle>);
  module.def("validate_card", over_json<cards::validate, handle>, any);
  module.def(
      "structure_errors", over_json<cards::structure_errors, handle>, any);
  module.def(
      "compare_cards", over_json<cards::compare, handle, handle>, any, any);
  module.def("fit", over_json<cards::fit, handle, handle>, any, any);
  module.def(
      "estimate_risk",
      [](std::int64_t required_mb, handle memory) {
        return to_python(
            cards::estimate_risk(required_mb, from_python(memory)));
      },
      any, any);
}

}  // namespace uncuda::bindings
