#include "probe/mpi/gather.h"

#include <cstdint>
#include <future>
#include <limits>
#include <sstream>
#include <thread>

#include "probe/library.h"
#include "probe/mpi/locate.h"

namespace uncuda::probe::mpi {
namespace {

using Texts = std::vector<std::string>;

template <typename... Arguments>
void call(const Library& library, const char* name, Arguments... arguments) {
  if (const int status = library.get<int(Arguments...)>(name)(arguments...)) {
    throw std::runtime_error(name + (" returned " + std::to_string(status)));
  }
}

// `world` is MPI_COMM_WORLD, and `byte` is MPI_BYTE.
template <typename Handle>
Texts exchange(
    const Library& library, Handle world, Handle byte,
    const std::string& text) {
  call<int*, char***>(library, "MPI_Init", nullptr, nullptr);
  int rank = 0;
  int size = 0;
  call(library, "MPI_Comm_rank", world, &rank);
  call(library, "MPI_Comm_size", world, &size);
  if (const int announced = announced_size().value_or(size);
      announced != size) {
    call(library, "MPI_Finalize");
    throw std::runtime_error(
        "the launcher started " + std::to_string(announced) + " ranks, but " +
        library.path() + " sees " + std::to_string(size) +
        "; put the launcher's own MPI library first in LD_LIBRARY_PATH");
  }

  const int length = static_cast<int>(text.size());
  const int width = sizeof length;
  std::vector<int> lengths(rank == 0 ? size : 0);
  call(
      library, "MPI_Gather", &length, width, byte, lengths.data(), width, byte,
      0, world);
  std::vector<int> starts;
  std::int64_t total = 0;
  for (const int each : lengths) {
    starts.push_back(static_cast<int>(total));
    total += each;
  }
  if (total > std::numeric_limits<int>::max()) {
    throw std::runtime_error("the ranks' reports are more than 2 GiB in all");
  }
  std::string all(total, '\0');
  call(
      library, "MPI_Gatherv", text.data(), length, byte, all.data(),
      lengths.data(), starts.data(), byte, 0, world);
  call(library, "MPI_Finalize");

  Texts texts;
  for (std::size_t at = 0; at < lengths.size(); ++at) {
    texts.push_back(all.substr(starts[at], lengths[at]));
  }
  return texts;
}

bool has_standard_abi(const Library& library) {
  int major = 0;
  int minor = 0;
  auto* version = library.find<int(int*, int*)>("MPI_Abi_get_version");
  return version != nullptr && version(&major, &minor) == 0 && major > 0;
}

Texts gather_in_job(const std::string& text) {
  const auto launcher = find_launcher();
  std::vector<LoadAttempt> attempts;
  const auto library =
      launcher ? Library::open(
                     launcher->libraries, attempts, platform::Scope::kGlobal)
               : std::nullopt;
  if (!library) {
    throw std::runtime_error(
        "this is a rank of an MPI job, but its MPI library " +
        (attempts.empty() ? "is not found; put mpirun on PATH"
                          : "does not load: " + attempts.front().error));
  }
  // The handles are those of each ABI's mpi.h.
  if (has_standard_abi(*library)) {
    return exchange<std::uintptr_t>(*library, 0x101, 0x247, text);
  }
  if (void* world = library->find<void>("ompi_mpi_comm_world")) {
    return exchange(
        *library, world, library->find<void>("ompi_mpi_byte"), text);
  }
  return exchange(*library, 0x44000000, 0x4c00010d, text);
}

}  // namespace

Texts gather(
    const std::string& text, std::chrono::duration<double> time_limit,
    const std::function<void()>& check_interruption) {
  if (!is_in_job()) {
    return {text};
  }
  // MPI_Init waits for every rank, and has no time limit of its own.
  std::packaged_task<Texts(const std::string&)> task(gather_in_job);
  auto texts = task.get_future();
  std::thread(std::move(task), text).detach();
  const auto deadline = std::chrono::steady_clock::now() + time_limit;
  while (texts.wait_for(std::chrono::milliseconds(50)) !=
         std::future_status::ready) {
    check_interruption();
    if (std::chrono::steady_clock::now() > deadline) {
      std::ostringstream message;
      message << "the other ranks did not all answer within "
              << time_limit.count() << " s";
      throw std::runtime_error(message.str());
    }
  }
  return texts.get();
}

}  // namespace uncuda::probe::mpi
