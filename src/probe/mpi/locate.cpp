#include "probe/mpi/locate.h"

#include <algorithm>
#include <cctype>
#include <fstream>
#include <sstream>

namespace uncuda::probe::mpi {
namespace {

namespace fs = std::filesystem;
using platform::to_path;
using platform::to_utf8;

enum class Family { kUnknown, kOpenMpi, kMpich };

bool starts_with_any(
    std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(
      starts, [&](std::string_view start) { return text.starts_with(start); });
}

Names split_path(const std::string& list) {
  Names entries;
  std::istringstream stream(list);
  for (std::string entry; std::getline(stream, entry, ':');) {
    entries.push_back(entry);
  }
  return entries;
}

// Distributions put several MPIs under one prefix, so the name must decide.
Family family_of(const fs::path& program) {
  const std::string name = to_utf8(program.filename());
  if (starts_with_any(name, {"orterun", "orted", "prte"}) ||
      name.ends_with(".openmpi")) {
    return Family::kOpenMpi;
  }
  return name.starts_with("hydra_") || name.ends_with(".hydra") ||
                 name.ends_with(".mpich")
             ? Family::kMpich
             : Family::kUnknown;
}

Names library_names(Family family) {
  const Names open_mpi{"libmpi.so.40", "libmpi.so.20"};
  const Names mpich{"libmpi.so.12", "libmpich.so.12", "libmpi.so.0"};
  if (family != Family::kUnknown) {
    return family == Family::kOpenMpi ? open_mpi : mpich;
  }
  Names all{"libmpi_cray.so"};
  for (const Names& names :
       {open_mpi, mpich, Names{"libmpi.so", "libmpi_abi.so.1"}}) {
    all.insert(all.end(), names.begin(), names.end());
  }
  return all;
}

void add_libraries_beside(
    const fs::path& program, const Names& names, Names& libraries) {
  const fs::path prefix = program.parent_path().parent_path();
  for (const std::string& folder : Names{
           "lib", "lib64", "lib/release",
           "lib/" + platform::release().machine + "-linux-gnu"}) {
    for (const std::string& name : names) {
      if (const std::string file = to_utf8(prefix / folder / name);
          platform::is_present(file)) {
        libraries.push_back(file);
      }
    }
  }
}

std::optional<fs::path> launcher_on_path() {
  for (const char* name : {"mpirun", "mpiexec", "srun"}) {
    if (const auto program = platform::find_program(name)) {
      std::error_code ignored;
      return fs::canonical(to_path(*program), ignored);
    }
  }
  return std::nullopt;
}

// 0 if it is not known.
int parent_of(const fs::path& process) {
  std::ifstream status(process / "status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("PPid:")) {
      return std::stoi(line.substr(5));
    }
  }
  return 0;
}

std::optional<fs::path> launcher_among_ancestors() {
  for (int pid = parent_of("/proc/self"); pid > 0;) {
    const fs::path process = "/proc/" + std::to_string(pid);
    std::error_code error;
    fs::path program = fs::read_symlink(process / "exe", error);
    if (family_of(program) != Family::kUnknown) {
      return program;
    }
    pid = parent_of(process);
  }
  return std::nullopt;
}

}  // namespace

std::optional<int> announced_size() {
  for (const char* name :
       {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE"}) {
    if (int size = 0; std::istringstream(variable(name)) >> size && size > 0) {
      return size;
    }
  }
  return std::nullopt;
}

bool is_in_job() {
  return announced_size() ||
         std::ranges::any_of(
             std::initializer_list<const char*>{
                 "PMIX_RANK", "PMI_RANK", "PMI_PORT", "PALS_RANKID"},
             [](const char* name) { return !variable(name).empty(); });
}

Names job_variables() {
  Names names;
  for (const std::string& text : platform::variable_names()) {
    // Open MPI's other parameters are the user's, and may switch on GPUs.
    const bool is_open_mpis =
        starts_with_any(
            text, {"OMPI_MCA_ess", "OMPI_MCA_orte_", "OMPI_MCA_pmix"}) ||
        (text.starts_with("OMPI_") &&
         !starts_with_any(text, {"OMPI_MCA_", "OMPI_ALLOW_"}));
    if (is_open_mpis ||
        starts_with_any(
            text, {"PMI_", "PMIX_", "PRTE_", "HYDI_", "HYDRA_", "MPI_LOCAL",
                   "MPIRUN_", "MV2_COMM_WORLD_", "I_MPI_PMI", "I_MPI_HYDRA_",
                   "SLURM_", "PALS_", "ALPS_", "FLUX_", "JSM_"})) {
      names.push_back(text);
    }
  }
  return names;
}

std::optional<Launcher> find_launcher() {
  const auto running = is_in_job() ? launcher_among_ancestors() : std::nullopt;
  const auto on_path = launcher_on_path();
  if (!running && !on_path) {
    return std::nullopt;
  }
  const fs::path chosen = running.value_or(on_path.value_or(""));
  Launcher launcher{to_utf8(chosen), {}};
  const Names names = library_names(family_of(chosen));
  for (const auto& program : {running, on_path}) {
    // Slurm has no MPI of its own, so the loader's path decides.
    if (program && program->filename() != "srun") {
      add_libraries_beside(*program, names, launcher.libraries);
    }
  }
  launcher.libraries.insert(
      launcher.libraries.end(), names.begin(), names.end());
  return launcher;
}

std::optional<std::string> linked_mpi4py_module(const std::string& folder) {
  // A wheel has one module for each ABI, and this variable picks one.
  std::string abi;
  for (const unsigned char letter : variable("MPI4PY_MPIABI")) {
    if (std::isalnum(letter) != 0) {
      abi += static_cast<char>(std::tolower(letter));
    }
  }
  const std::string chosen = "MPI." + (abi == "impi" ? "mpich" : abi) + ".";
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(to_path(folder), error)) {
    const std::string name = to_utf8(entry.path().filename());
    if (name.ends_with(".so") &&
        starts_with_any(
            name, {"MPI.cpython-", "MPI.abi3.", "MPI.so", chosen})) {
      return to_utf8(entry.path());
    }
  }
  return std::nullopt;
}

Names mpi4py_wheel_libraries(const Names& python_path) {
  Names places = split_path(variable("MPI4PY_LIBMPI"));
  if (places.empty()) {
    // PREFIX/lib of the environment and the user, then of Python itself.
    for (const bool is_site : {true, false}) {
      for (const fs::path entry : python_path) {
        const fs::path python = is_site ? entry.parent_path() : entry;
        const fs::path prefix = python.parent_path().parent_path();
        if (python.filename().string().starts_with("python3") &&
            prefix != "/usr" &&
            std::ranges::count(places, to_utf8(prefix / "lib")) == 0) {
          places.push_back(to_utf8(prefix / "lib"));
        }
      }
    }
    places.emplace_back();
  }
  Names libraries;
  for (const fs::path place : places) {
    if (std::error_code error;
        !place.empty() && !fs::is_directory(place, error)) {
      libraries.push_back(to_utf8(place));
      continue;
    }
    for (const char* name : {"libmpi.so", "libmpi.so.12", "libmpi.so.40"}) {
      libraries.push_back(to_utf8(place / name));
    }
  }
  return libraries;
}

}  // namespace uncuda::probe::mpi
