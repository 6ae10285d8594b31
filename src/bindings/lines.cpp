#include "bindings/lines.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <deque>

#include "bindings/origins.h"

namespace nb = nanobind;

namespace uncuda::bindings {
namespace {

struct Lines {
  explicit Lines(OriginRules rules)
      : origins(std::move(rules), [this](const std::string& name) {
          names.push_back(name);
          return names.size() - 1;
        }) {}

  std::deque<std::string> names;
  Origins origins;
};

// Never destroyed, since the checks keep its texts.
Lines* known_lines = nullptr;

const char* current_lines() {
  if (!is_pythons_thread()) {
    return "";
  }
  const nb::gil_scoped_acquire gil;
  return known_lines->names[known_lines->origins.current().site].c_str();
}

// Returns the address of what `checks::Hooks` calls `lines`.
std::uintptr_t follow_lines(
    std::vector<std::string> machinery, std::vector<std::string> libraries) {
  if (known_lines == nullptr) {
    known_lines = new Lines({std::move(machinery), std::move(libraries), {}});
  }
  return reinterpret_cast<std::uintptr_t>(current_lines);
}

}  // namespace

void bind_lines(nb::module_& module) {
  module.def("follow_lines", follow_lines);
}

}  // namespace uncuda::bindings
