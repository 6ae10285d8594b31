#include "probe/parts.h"
namespace uncuda::probe::installation {
Json examine(const Context&, const Json&, Findings&) {
  return Json::object();
}
}  // namespace uncuda::probe::installation
