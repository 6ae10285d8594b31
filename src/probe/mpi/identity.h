// Which MPI a library is, by what MPI_Get_library_version says.
#pragma once

#include <string>

namespace uncuda::probe::mpi {

struct Identity {
  // "ompi", "impi", "mvapich", "mpich", "craympi", "psmpi" or "other".
  std::string name;
  // This also tells MVAPICH2 from MVAPICH.
  std::string display_name;
  // "unknown" if the text does not give it.
  std::string version;
};

Identity identify(const std::string& library_version);

}  // namespace uncuda::probe::mpi
