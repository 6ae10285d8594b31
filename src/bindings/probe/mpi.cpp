#include <nanobind/stl/optional.h>

#include "bindings/probe/parts.h"
#include "probe/mpi/awareness.h"
#include "probe/mpi/gather.h"
#include "probe/mpi/ranks.h"
#include "probe/parts.h"

namespace nb = nanobind;

namespace uncuda::bindings {
namespace {

using probe::Json;

Json examine(const Json& context, const probe::Runner& runner) {
  auto jobs = probe::mpi::jobs(context);
  std::ranges::copy(probe::devices::jobs(context), std::back_inserter(jobs));
  const Json probes = runner.run(jobs);
  const Json devices = probe::devices::merge(probes);
  Json summary = probe::mpi::summarize(probes);
  probe::Findings findings;
  probe::mpi::diagnose(summary, devices, findings);
  summary["serves_a_gpu"] = probe::mpi::serves_a_gpu(summary, devices);
  summary["findings"] = Json::array();
  for (const probe::Finding& finding : findings) {
    summary["findings"].push_back(
        {{"code", finding.code},
         {"message", finding.message},
         {"fix", finding.fix}});
  }
  return summary;
}

// Null on every rank but 0.
Json compare_ranks(const Json& own, const probe::Runner& runner) {
  Json reports;
  for (const std::string& text : probe::mpi::gather(
           probe::to_text(own), runner.time_limit, runner.check_interruption)) {
    reports.push_back(Json::parse(text));
  }
  return reports.is_null() ? reports : probe::mpi::compare_ranks(reports);
}

}  // namespace

void bind_mpi(nb::module_& module) {
  module.def("why_mpi_is_unexamined", probe::mpi::why_unexamined);
  module.def("examine_mpi", [](nb::handle context, double time_limit_s) {
    return without_gil([&, known = from_python(context)] {
      return examine(known, interruptible_runner(time_limit_s));
    });
  });
  module.def("compare_ranks", [](nb::handle report, double time_limit_s) {
    return without_gil([&, own = from_python(report)] {
      return compare_ranks(own, interruptible_runner(time_limit_s));
    });
  });
}

}  // namespace uncuda::bindings
