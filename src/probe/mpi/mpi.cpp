#include "probe/parts.h"
namespace uncuda::probe::mpi {
std::vector<Job> jobs(const Context&) {
  return {};
}
Json summarize(const Json&) {
  return Json::object();
}
void diagnose(const Json&, const Json&, Findings&) {}
}  // namespace uncuda::probe::mpi
