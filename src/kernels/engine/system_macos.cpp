#include <mach-o/dyld.h>
#include <malloc/malloc.h>
#include <sys/ucontext.h>
#include <uncuda/kernels/runtime_state.h>

#include <cstdlib>

#include "kernels/engine/system.h"
#include "platform/macos.h"

namespace uncuda::kernels {

// dyld takes each copy from malloc, which gives a size only for a block's
// start.
Extent thread_storage_around(const void* variable) {
  constexpr std::uintptr_t kAlignment = 16;
  constexpr std::uintptr_t kLargest = 64 << 20;
  const auto address = reinterpret_cast<std::uintptr_t>(variable);
  for (std::uintptr_t start = address / kAlignment * kAlignment;
       address - start < kLargest; start -= kAlignment) {
    if (const std::size_t bytes = malloc_size(reinterpret_cast<void*>(start))) {
      return {start, bytes};
    }
  }
  return {};
}

std::vector<std::string> loaded_libraries() {
  std::vector<std::string> paths;
  while (const char* path = _dyld_get_image_name(paths.size())) {
    paths.emplace_back(path);
  }
  return paths;
}

std::uintptr_t stack_pointer_of(const void* signal_context) {
  const auto& registers =
      static_cast<const ucontext_t*>(signal_context)->uc_mcontext->__ss;
#ifdef __aarch64__
  return arm_thread_state64_get_sp(registers);
#else
  return registers.__rsp;
#endif
}

// The kernel gives 0 where its headers promise SI_USER.
bool was_sent(const siginfo_t& signal) {
  return signal.si_code == 0 || signal.si_code == SI_USER;
}

bool lacks_address(const siginfo_t& /*signal*/) {
  return false;
}

const char* program_name() {
  return getprogname();
}

std::size_t free_memory() {
  return platform::available_memory().value_or(total_memory());
}

}  // namespace uncuda::kernels
