// `cublas [SITE_PACKAGES...]`: where the libraries are, their versions, and
// whether each gives a handle.
#include "probe/child/registry.h"
#include "probe/child/report.h"
#include "probe/cublas/runtime.h"

namespace uncuda::probe::cublas {
namespace {

// One library's failure does not stop the step for the other.
void for_both(const Libraries& libraries, const auto& step) {
  for (const Kind kind : {Kind::kBlas, Kind::kLt}) {
    const child::Report report =
        child::result()[kind == Kind::kBlas ? "cublas" : "cublaslt"];
    try {
      step(libraries.require(kind), kind, report);
    } catch (const std::exception& error) {
      report["error"].set(error.what());
    }
  }
}

// A library that does not answer may still be usable.
void report_version(
    const Library& library, Kind kind, void* handle,
    const child::Report& report) {
  try {
    const int number = version(library, kind, handle);
    report["version"].set(number);
    report["version_text"].set(version_text(library, kind, number));
  } catch (const std::runtime_error&) {
    return;
  }
}

void examine(child::Arguments site_packages) {
  const Libraries libraries = find_libraries(site_packages);
  child::result()["found"].set(libraries.blas.has_value());
  for (std::size_t at = 0; at < libraries.attempts.size(); ++at) {
    const child::Report attempt = child::result()["attempts"][at];
    attempt["path"].set(libraries.attempts[at].path);
    attempt["error"].set(libraries.attempts[at].error);
    attempt["is_broken"].set(libraries.attempts[at].is_broken);
  }
  // Versions come first, since creating a handle is what may crash or hang.
  for_both(libraries, [](auto& library, Kind kind, auto& report) {
    report["library_path"].set(library.path());
    report_version(library, kind, nullptr, report);
  });
  for_both(libraries, [](auto& library, Kind kind, auto& report) {
    const Owned handle = create_handle(library, kind);
    report["usable"].set(true);
    report_version(library, kind, handle.get(), report);
  });
}

const child::Registration kRegistration("cublas", examine);

}  // namespace
}  // namespace uncuda::probe::cublas
