#include "probe/mpi/identity.h"

#include <array>
#include <sstream>

namespace uncuda::probe::mpi {
namespace {

struct Implementation {
  // The version is the next word.
  std::string marker;
  const char* name;
  const char* display_name;
};

std::string version_at_start(const std::string& text) {
  const auto start = text.find_first_not_of(" \t:v");
  if (start == std::string::npos || text[start] < '0' || text[start] > '9') {
    return "unknown";
  }
  std::istringstream words(text.substr(start));
  std::string version;
  std::string next;
  std::string update;
  words >> version >> next >> update;
  version = version.substr(0, version.find(','));
  // Intel's older releases say "2019 Update 6".
  return next == "Update" && !update.empty() ? version + "." + update : version;
}

}  // namespace

Identity identify(const std::string& library_version) {
  // MPICH is last, since its descendants name it too.
  static const std::array<Implementation, 7> implementations{{
      {"ParaStation MPI", "psmpi", "ParaStation MPI"},
      {"CRAY MPICH version", "craympi", "Cray MPICH"},
      {"Intel(R) MPI Library", "impi", "Intel MPI"},
      {"MVAPICH2 Version", "mvapich", "MVAPICH2"},
      {"MVAPICH Version", "mvapich", "MVAPICH"},
      {"Open MPI", "ompi", "Open MPI"},
      {"MPICH Version", "mpich", "MPICH"},
  }};
  for (const auto& [marker, name, display_name] : implementations) {
    if (const auto at = library_version.find(marker); at != std::string::npos) {
      return {
          name, display_name,
          version_at_start(library_version.substr(at + marker.size()))};
    }
  }
  return {"other", "Unrecognised MPI", "unknown"};
}

}  // namespace uncuda::probe::mpi
