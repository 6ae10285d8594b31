#include <link.h>
#include <ucontext.h>
#include <uncuda/kernels/runtime_state.h>

#include <cerrno>
#include <fstream>
#include <span>

#include "kernels/engine/system.h"

namespace uncuda::kernels {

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

std::vector<std::string> loaded_libraries() {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* data) {
        static_cast<decltype(paths)*>(data)->emplace_back(library->dlpi_name);
        return 0;
      },
      &paths);
  return paths;
}

std::uintptr_t stack_pointer_of([[maybe_unused]] const void* signal_context) {
#if defined(__x86_64__)
  return static_cast<const ucontext_t*>(signal_context)
      ->uc_mcontext.gregs[REG_RSP];
#elif defined(__aarch64__)
  return static_cast<const ucontext_t*>(signal_context)->uc_mcontext.sp;
#else
  return 0;
#endif
}

bool was_sent(const siginfo_t& signal) {
  return signal.si_code <= 0;
}

bool lacks_address(const siginfo_t& signal) {
  return signal.si_code == SI_KERNEL;
}

const char* program_name() {
  return program_invocation_short_name;
}

std::size_t free_memory() {
  std::ifstream figures("/proc/meminfo");
  for (std::string word; figures >> word;) {
    if (std::size_t kibibytes = 0;
        word == "MemAvailable:" && figures >> kibibytes) {
      return kibibytes * 1024;
    }
  }
  return total_memory();
}

}  // namespace uncuda::kernels
