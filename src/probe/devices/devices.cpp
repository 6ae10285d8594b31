#include "probe/parts.h"
namespace uncuda::probe::devices {
std::vector<Job> jobs(const Context&) {
  return {};
}
Json merge(const Json&) {
  return Json::array();
}
void diagnose(const Context&, const Json&, const Json&, Findings&) {}
}  // namespace uncuda::probe::devices
