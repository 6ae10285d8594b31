// Starts an MPI library as a job of one process, and asks it about GPUs.
#include <dlfcn.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "probe/child/loading.h"
#include "probe/child/registry.h"
#include "probe/platform/posix.h"

namespace uncuda::probe::child {
namespace {

// Among them is the rank's line to its launcher.
void close_inherited_descriptors() {
  std::vector<int> inherited;
  std::error_code error;
  for (const auto& entry :
       std::filesystem::directory_iterator("/dev/fd", error)) {
    inherited.push_back(std::stoi(entry.path().filename()));
  }
  for (const int descriptor : inherited) {
    if (descriptor > platform::kReportDescriptor) {
      close(descriptor);
    }
  }
}

// What `ldd` would print. A Python module cannot be loaded without Python.
std::string list_dependencies(std::string module) {
  std::string listing;
  Dl_info loader{};
  std::array<int, 2> ends{};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  if (dladdr(reinterpret_cast<void*>(getauxval(AT_BASE)), &loader) == 0 ||
      pipe(ends.data()) != 0) {
    return listing;
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  std::string program = loader.dli_fname;
  std::string option = "--list";
  const std::array<char*, 4> words{
      program.data(), option.data(), module.data(), nullptr};
  pid_t pid = 0;
  const int error =
      posix_spawn(&pid, words[0], &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  std::array<char, 4096> block;
  for (ssize_t size = 0;
       (size = read(ends[0], block.data(), block.size())) > 0;) {
    listing.append(block.data(), size);
  }
  close(ends[0]);
  if (error == 0) {
    waitpid(pid, nullptr, 0);
  }
  return listing;
}

// Cray's GPU transport, which the program or LD_PRELOAD must bring.
std::string loaded_gpu_transport() {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    for (const char* name : {"libmpi_gtl_cuda", "libmpi_gtl_hsa"}) {
      if (line.find(name) != std::string::npos) {
        return name;
      }
    }
  }
  return "";
}

void query(const Library& library) {
  struct Api {
    const char* key;
    std::vector<const char*> functions;
    // MPICH's MPIX_GPU_SUPPORT_*.
    int type;
  };
  const std::array<Api, 3> apis{{
      {"cuda", {"MPIX_Query_cuda_support"}, 0},
      {"rocm", {"MPIX_Query_rocm_support", "MPIX_Query_hip_support"}, 2},
      {"level_zero", {"MPIX_Query_ze_support"}, 1},
  }};
  const auto report = [](const Api& api, const char* function, int answer) {
    result()["queries"][api.key]["yes"].set(answer == 1);
    result()["queries"][api.key]["function"].set(function);
  };
  bool has_answered = false;
  for (const Api& api : apis) {
    for (const char* function : api.functions) {
      if (auto* ask = library.find<int()>(function)) {
        report(api, function, ask());
        has_answered = true;
      }
    }
  }
  // A last resort, since a type that the library does not know may be fatal.
  constexpr const char* kGeneric = "MPIX_GPU_query_support";
  if (auto* ask = library.find<int(int, int*)>(kGeneric);
      ask != nullptr && !has_answered) {
    for (const Api& api : apis) {
      if (int answer = 0; ask(api.type, &answer) == 0) {
        report(api, kGeneric, answer);
      }
    }
  }
  for (const char* flag :
       {"opal_built_with_cuda_support", "opal_built_with_rocm_support",
        "opal_cuda_support"}) {
    if (const bool* value = library.find<const bool>(flag)) {
      result()["flags"][flag].set(*value);
    }
  }
}

void examine(Arguments candidates) {
  const auto library =
      open_and_report(candidates, result(), platform::Scope::kGlobal);
  if (!library) {
    return;
  }
  // Libraries disagree on whether the length counts the NUL.
  std::vector<char> buffer(1 << 16);
  int length = 0;
  library->get<int(char*, int*)>("MPI_Get_library_version")(
      buffer.data(), &length);
  const std::string version = buffer.data();
  result()["library_version"].set(version);

  if (version.find("CRAY MPICH") != std::string::npos) {
    const std::string transport = loaded_gpu_transport();
    result()["gpu_transport"].set(transport);
    const char* wanted = std::getenv("MPICH_GPU_SUPPORT_ENABLED");
    if (transport.empty() && wanted != nullptr && *wanted == '1') {
      // MPI_Init would abort, though a program that links one is fine.
      return;
    }
  }
  // Before this, MPICH's queries end the process and Open MPI 5's say no.
  if (const int status =
          library->get<int(int*, char***)>("MPI_Init")(nullptr, nullptr)) {
    throw std::runtime_error("MPI_Init returned " + std::to_string(status));
  }
  query(*library);
  result()["was_asked"].set(true);
  library->get<int()>("MPI_Finalize")();
}

// ORIGIN LIBRARY...
void probe_candidates(Arguments arguments) {
  if (arguments.empty()) {
    throw std::invalid_argument("the origin is missing");
  }
  close_inherited_descriptors();
  result()["origin"].set(arguments[0]);
  examine(arguments.subspan(1));
}

// ORIGIN MODULE
void probe_dependency(Arguments arguments) {
  if (arguments.size() != 2) {
    throw std::invalid_argument("an origin and a module are needed");
  }
  std::vector<std::string> candidates{arguments[0]};
  std::istringstream listing(list_dependencies(arguments[1]));
  // As in "\tlibmpi.so.40 => /lib/libmpi.so.40 (0x7f00)".
  for (std::string line; std::getline(listing, line);) {
    const auto start = line.find(" => /");
    if (start == std::string::npos || !line.starts_with("\tlibmpi")) {
      continue;
    }
    const std::string path =
        line.substr(0, line.rfind(" (")).substr(start + std::size(" =>"));
    const auto is = [&](const char* name) {
      return line.starts_with(std::string("\t") + name);
    };
    if (is("libmpi_gtl_")) {
      dlopen(path.c_str(), RTLD_LAZY | RTLD_GLOBAL);
    } else if (!is("libmpifort") && !is("libmpicxx") && !is("libmpi_cxx")) {
      candidates.push_back(path);
    }
  }
  probe_candidates(candidates);
}

const Registration candidates_registration("mpi", probe_candidates);
const Registration dependency_registration("mpi-linked", probe_dependency);

}  // namespace
}  // namespace uncuda::probe::child
