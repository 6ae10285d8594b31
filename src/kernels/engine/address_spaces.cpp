// Tells shared memory from the rest, by its address.
#include <link.h>
#include <uncuda/kernels/engine.h>
#include <uncuda/kernels/instructions.h>

#include <span>

namespace uncuda::kernels {
namespace {

struct Extent {
  bool holds(const void* address) const {
    return reinterpret_cast<std::uintptr_t>(address) - start < bytes;
  }

  std::uintptr_t start;
  std::size_t bytes;
};

Extent extent_at(const void* start, std::size_t bytes) {
  return {reinterpret_cast<std::uintptr_t>(start), bytes};
}

// The calling thread's copy of one library's thread-local variables.
Extent thread_storage_around(const void* variable) {
  struct Search {
    const void* variable;
    Extent found;
  } search{variable, {}};
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* data) {
        auto& [variable, found] = *static_cast<Search*>(data);
        for (const auto& part :
             std::span(library->dlpi_phdr, library->dlpi_phnum)) {
          if (part.p_type == PT_TLS) {
            found = extent_at(library->dlpi_tls_data, part.p_memsz);
          }
        }
        return found.holds(variable) ? 1 : 0;
      },
      &search);
  return search.found;
}

}  // namespace

bool is_shared(const void* address, const void* known) {
  thread_local Extent storage{};
  if (!storage.holds(known)) {
    storage = thread_storage_around(known);
  }
  return storage.holds(address) ||
         extent_at(dynamic_shared_memory(), kMaxSharedBytes).holds(address);
}

}  // namespace uncuda::kernels
