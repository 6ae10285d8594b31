#include "probe/parts.h"
namespace uncuda::probe::devices {
std::vector<Job> jobs(const Context&) {
  return {};
}
Json merge(const Json&) {
  return Json::array();
}
void diagnose(const Context&, const Json&, const Json&, Findings&) {}
std::optional<Job> allocation_job(const Json&, std::int64_t, std::int64_t) {
  return std::nullopt;
}
}  // namespace uncuda::probe::devices
