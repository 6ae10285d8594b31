#include "bindings/probe/parts.h"
#include "probe/errors/scanner.h"
#include "probe/installation/cann.h"

namespace nb = nanobind;

namespace uncuda::bindings {
namespace {

namespace errors = probe::errors;
using probe::Json;

Json describe(const errors::Code& code) {
  const auto or_null = [](const std::string& text) {
    return text.empty() ? Json() : Json(text);
  };
  return {
      {"table", code.table->key},
      {"title", code.table->title},
      {"number", code.number},
      {"name", or_null(code.name)},
      {"message", or_null(code.message)},
      {"meaning", code.meaning},
      {"cause", code.cause},
      {"fix", code.fix},
      {"source", code.table->source}};
}

nb::bytes as_bytes(const std::string& text) {
  return nb::bytes(text.data(), text.size());
}

void bind_cann(nb::module_& module) {
  namespace cann = probe::installation::cann;
  module.def(
      "cann_home", [] { return as_bytes(cann::find_home().value_or("")); });
  module.def("cann_version", [](const nb::bytes& home) {
    return as_bytes(cann::version_in(home.c_str()));
  });
  module.def(
      "why_cann_is_missing", [] { return as_bytes(cann::why_not_found()); });
}

}  // namespace

void bind_errors(nb::module_& module) {
  bind_cann(module);
  module.def("error_codes", [] {
    Json all = Json::array();
    for (const errors::Code& code : errors::all_codes()) {
      all.push_back(describe(code));
    }
    return to_python(all);
  });
  module.def("look_up_error", [](const nb::bytes& query) {
    Json found = Json::array();
    for (const auto* code : errors::look_up({query.c_str(), query.size()})) {
      found.push_back(describe(*code));
    }
    return to_python(found);
  });
  module.def("scan_log", [](const nb::iterable& pieces) {
    errors::Scanner scanner;
    for (const nb::handle piece : pieces) {
      const auto bytes = nb::cast<nb::bytes>(piece);
      scanner.feed({bytes.c_str(), bytes.size()});
    }
    Json found = Json::array();
    for (const errors::Sighting& sighting : scanner.finish()) {
      Json entry = describe(*sighting.code);
      entry["first_line"] = sighting.first_line;
      entry["line_count"] = sighting.line_count;
      entry["excerpt"] = sighting.excerpt;
      found.push_back(entry);
    }
    return to_python(found);
  });
}

}  // namespace uncuda::bindings
