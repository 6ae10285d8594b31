#include "probe/parts.h"
namespace uncuda::probe::cublas {
std::vector<Job> jobs(const Context&) {
  return {};
}
Json summarize(const Json&) {
  return Json::object();
}
void diagnose(const Json&, const Json&, Findings&) {}
Json compute_check(const Context&, const Runner&, Findings&) {
  return Json::object();
}
}  // namespace uncuda::probe::cublas
